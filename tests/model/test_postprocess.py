"""Seeded property tests of `postprocess`, against plain Python."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from yolo import postprocess
from yolo.errors import UserError
from yolo.inference.postprocess import MIN_THREADED_BOXES

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
seeds = pytest.mark.parametrize("seed", range(15))


def iou(a, b):
    width, height = (max(0, min(a[n + 2], b[n + 2]) - max(a[n], b[n])) for n in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (areas - width * height)


def naive(rows, threshold, nms_iou):
    table = []
    for image, own in enumerate(rows.tolist()):
        candidates, kept = [], []
        for x, y, width, height, objectness, *classes in own:
            box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            if objectness * max(classes) >= threshold:
                candidates.append([image, *box, objectness, max(classes), np.argmax(classes)])
        for row in sorted(candidates, key=lambda row: -row[5] * row[6]):
            if all(row[7] != best[7] or iou(row[1:5], best[1:5]) <= nms_iou for best in kept):
                kept.append(row)
        table += kept
    return torch.tensor(table, dtype=torch.float32).reshape(-1, 8)


def random_rows(images, count, classes, field=100, largest=60):
    centres = (torch.rand(images, count, 2) - 0.2) * field  # some are negative
    sides = 1 + torch.rand(images, count, 2) * largest
    return torch.cat([centres, sides, torch.rand(images, count, 1 + classes)], dim=-1)


def one_image(*boxes):
    """Corners, with falling scores."""
    low, high = torch.tensor(boxes, dtype=torch.float32).split(2, dim=1)
    scores = torch.linspace(0.9, 0.5, len(boxes))
    return torch.column_stack([(low + high) / 2, high - low, scores, scores])[None]


@seeds
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("field", "largest"), [(100, 60), (400, 12)], ids=["crowded", "apart"])
def test_it_equals_the_naive_reference(seed, device, field, largest):
    torch.manual_seed(seed)
    rows = random_rows(1 + seed % 4, 150, (1, 3, 80)[seed % 3], field, largest)
    rows[seed % 2 :: 3, :, 4] *= 0.1  # images with few candidates or none
    limits = (0, 0.05, 0.25, 0.6, 0.9)[seed % 5], (0.4, 0, 0.7, 1)[seed % 4]
    given = rows.to(device, copy=True)
    table = postprocess(given, *limits)
    assert table.device.type == device and torch.equal(given.cpu(), rows)
    torch.testing.assert_close(table.cpu(), naive(rows, *limits))


@pytest.mark.parametrize(
    "second",
    [(20, 20, 30, 30), (12, 12, 22, 22), (10, 0, 20, 10), (10, 10, 20, 20), (0, 10.5, 10, 20)],
)
def test_boxes_that_do_not_overlap_both_stay(second):
    assert len(postprocess(one_image((0, 0, 10, 10), second), nms_iou=0)) == 2


def test_the_limits_themselves_are_kept():
    rows = one_image((0, 0, 10, 10), (0, 0, 10, 5))  # IoU 0.5, and scores 0.81 and 0.25
    assert len(postprocess(rows, 0.25, 0.5)) == 2
    assert len(postprocess(rows, 0.25, 0.49)) == len(postprocess(rows, 0.26, 0.5)) == 1


def test_a_class_large_enough_for_threads_gives_the_same():
    torch.manual_seed(0)
    rows = random_rows(3, 2400, 2, field=30)
    assert MIN_THREADED_BOXES < 2400 / 2
    torch.testing.assert_close(postprocess(rows, 0), naive(rows, 0, 0.4))


def test_a_huge_box_costs_the_others_no_precision():
    torch.manual_seed(0)
    rows = random_rows(1, 300, 80, field=8, largest=4)
    rows[0, 0, 2:] = torch.tensor([1e8, 1e8, *[1] * 81])
    torch.testing.assert_close(postprocess(rows), naive(rows, 0.25, 0.4))


@seeds
def test_the_route_for_a_gpu_gives_the_same_on_any_device(seed):
    class AsIfOnGpu(torch.Tensor):
        is_cuda = True

    torch.manual_seed(seed)
    rows = random_rows(3, 150, 80 if seed % 2 else 3)
    table = postprocess(rows.as_subclass(AsIfOnGpu))
    assert table.is_cuda and table.tolist() == postprocess(rows).tolist()


@pytest.mark.parametrize("shape", [(2, 5, 7), (0, 5, 7), (2, 0, 7)])
@pytest.mark.parametrize("voting", [False, True])
def test_no_detections_are_an_empty_table(shape, voting):
    assert postprocess(torch.zeros(shape), box_voting=voting).shape == (0, 8)


@pytest.mark.parametrize("voting", [False, True])
def test_rows_that_are_not_numbers_are_dropped(voting):
    torch.manual_seed(0)
    rows = random_rows(2, 50, 3)
    rows[:, 0, 4], rows[:, 1, 0], rows[:, 2, 3], rows[:, 3, 6] = np.nan, np.nan, np.inf, np.nan
    found, expected = (postprocess(given, box_voting=voting) for given in (rows, rows[:, 4:]))
    torch.testing.assert_close(found, expected)


def test_half_precision_gives_whole_boxes():
    rows = one_image((1000, 1000, 1010, 1010))
    assert postprocess(rows.half())[0, 1:5].tolist() == [1000, 1000, 1010, 1010]


@seeds
def test_the_limits_take_each_images_best(seed):
    torch.manual_seed(seed)
    rows = random_rows(3, 80, 3)
    whole = postprocess(rows)
    firsts = torch.cat([whole[whole[:, 0] == image][:5] for image in range(3)])
    assert torch.equal(postprocess(rows, max_detections=5), firsts)
    best = (rows[..., 4] * rows[..., 5:].amax(-1)).topk(20).indices
    expected = naive(rows.take_along_dim(best[..., None], 1), 0.25, 0.4)
    torch.testing.assert_close(postprocess(rows, max_candidates=20), expected)


@seeds
def test_voting_moves_boxes_a_little_and_alike_at_any_threshold(seed):
    torch.manual_seed(seed)
    rows = random_rows(1, 200, 1)
    plain, voted = postprocess(rows, 0.001), postprocess(rows, 0.001, box_voting=True)
    assert torch.equal(voted[:, 5:], plain[:, 5:]) and not torch.equal(voted, plain)
    assert (box_iou(voted[:, 1:5], plain[:, 1:5]).diag() > 0.6).all()
    best = postprocess(rows, 0.5, box_voting=True)
    torch.testing.assert_close(best, voted[: len(best)])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (torch.zeros(5, 85), {}, r"not \[5, 85\]"),
        (torch.zeros(1, 5, 5), {}, r"5 \+ classes"),
        (np.zeros((1, 5, 85)), {}, "not ndarray"),
        (torch.zeros(1, 5, 85), {"threshold": 25}, "from 0 to 1"),
        (torch.zeros(1, 5, 85), {"max_detections": 0}, "1 or more"),
    ],
)
def test_bad_arguments_are_explained(rows, options, message):
    with pytest.raises(UserError, match=message):
        postprocess(rows, **options)

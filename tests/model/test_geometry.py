"""Seeded property tests of slots, assignment and edges."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou, generalized_box_iou

from yolo.config.networks.yolo import YoloParams
from yolo.core.anchors import Grid, build_grids
from yolo.core.boxes import Truth
from yolo.core.reach import describe_reach
from yolo.models.assign import assign, in_ignore_regions, paired_iou
from yolo.models.batch import CROWD, PADDING, Targets
from yolo.models.slots import Slots
from yolo.models.yolo.edges import refine, support

GRIDS = [Grid(cell=16, anchors=[(20, 10), (10, 20)]), Grid(cell=32, anchors=[(60, 60)])]
SLOTS = Slots(GRIDS, (128, 160), torch.device("cpu"))
seeds = pytest.mark.parametrize("seed", range(15))


def random_boxes(*shape, least=6):
    corners = torch.rand(*shape, 2) * 64
    return torch.cat([corners, corners + least + torch.rand(*shape, 2) * (64 - least)], dim=-1)


@seeds
def test_decode_recovers_a_box_from_each_slot_around_it(seed):
    torch.manual_seed(seed)
    box, anchor = random_boxes(), torch.tensor(seed % 3)
    centre, size, cell = (box[:2] + box[2:]) / 2, box[2:] - box[:2], (16, 16, 32)[anchor]
    indices, inside = SLOTS.around(centre, anchor)
    assert inside[4]
    for place in inside.nonzero()[:, 0].tolist():
        middle = (centre // cell + torch.tensor([place % 3 - 1, place // 3 - 1]) + 0.5) * cell
        encoded = torch.cat([(centre - middle) / cell, (size / SLOTS.anchors[anchor]).log()])
        torch.testing.assert_close(SLOTS.decode(encoded)[indices[place]], box, atol=1e-3, rtol=0)


@seeds
def test_paired_iou_is_torchvisions(seed):
    torch.manual_seed(seed)
    first, second = random_boxes(30), random_boxes(30)
    expected = box_iou(first, second).diag(), generalized_box_iou(first, second).diag()
    torch.testing.assert_close(paired_iou(first, second), expected)


@seeds
def test_each_object_gets_slots_near_it_and_padding_gets_none(seed):
    torch.manual_seed(seed)
    targets = Targets(random_boxes(4, 4), torch.tensor([0, PADDING, 1, CROWD]).expand(4, -1))
    boxes = SLOTS.decode(torch.randn(4, len(SLOTS), 4) / 4)
    owners = assign(SLOTS, boxes, torch.rand(4, len(SLOTS)), targets)
    assert set(owners.unique().tolist()) == {-1, 0, 2}
    assert all(set(row.tolist()) == {-1, 0, 2} for row in owners)
    for image, slot in (owners >= 0).nonzero():
        centre = targets.boxes[image, owners[image, slot]].view(2, 2).mean(0)
        assert ((centre - SLOTS.centres[slot]).abs() <= 1.5 * SLOTS.cells[slot]).all()


def test_slots_inside_a_crowd_are_found():
    targets = Targets(
        torch.tensor([[[0.0, 32, 64, 64], [64, 64, 128, 128]]]), torch.tensor([[CROWD, 0]])
    )
    x, y = SLOTS.centres.T
    assert torch.equal(in_ignore_regions(SLOTS, targets)[0], (x < 64) & (y > 32) & (y < 64))


def test_a_region_smaller_than_a_cell_is_ignored_too():
    targets = Targets(torch.tensor([[[33.0, 65, 38, 70]]]), torch.tensor([[CROWD]]))
    ignored = SLOTS.centres[in_ignore_regions(SLOTS, targets)[0]]
    assert ignored.unique(dim=0).tolist() == [[40, 72], [48, 80]]


@seeds
def test_edges_pull_a_box_to_where_the_map_puts_its_sides(seed):
    torch.manual_seed(seed)
    true = random_boxes(least=40)
    y, x = torch.meshgrid(*((torch.arange(n) + 0.5) * 16 for n in (10, 8)), indexing="ij")
    shifts = (true[:, None, None] - torch.stack([x, y, x, y])) / 16
    proposals = true + 4 * torch.randn(1, 5, 4)
    sure, unsure = (torch.cat([0 * shifts + logit, shifts])[None] for logit in (30, -30))
    moved, left = refine(proposals, sure, 16), refine(proposals, unsure, 16)
    torch.testing.assert_close(moved.boxes, true.expand(1, 5, 4), atol=0.01, rtol=0)
    torch.testing.assert_close(left.boxes, proposals, atol=0.05, rtol=0)
    assert support(proposals, moved.mass, 16).min() > 0.99
    assert support(proposals, left.mass, 16).max() < 0.01


def test_a_box_gets_the_quality_along_its_own_sides_and_that_does_not_train_the_weights():
    edges = torch.zeros(1, 12, 10, 30)
    edges[:, :4], edges[:, 8:, :, :15], edges[:, 8:, :, 15:] = 9, 0.5, -1
    boxes = torch.tensor([[[32.0, 32, 96, 96], [352, 32, 416, 96]]])
    quality = refine(boxes, edges.requires_grad_(), 16).quality
    torch.testing.assert_close(quality, torch.tensor([[2.0, -4]]), atol=0.01, rtol=0)
    quality.sum().backward()
    assert edges.grad[:, 8:].any() and not edges.grad[:, :8].any()


def test_a_mirrored_slot_has_the_same_anchor_across_the_middle():
    x, y = SLOTS.centres.T
    assert torch.equal(SLOTS.centres[SLOTS.flipped], torch.column_stack([128 - x, y]))
    assert torch.equal(SLOTS.sizes[SLOTS.flipped], SLOTS.sizes)


def test_anchors_obey_their_param():
    sizes = np.array([[10.0, 10]] * 50 + [[120, 30]] * 50)
    fine, coarse = build_grids([8, 32], [4, 1], sizes)
    assert (fine.anchors, coarse.anchors) == ([(20, 5), (10, 10)], [(120, 30), (60, 60)])
    fine, coarse = build_grids([8, 32], [(90, 80), (3, 4), (7, 5)], sizes)
    assert (fine.anchors, coarse.anchors) == ([(3, 4), (7, 5)], [(90, 80)])
    fine, coarse = build_grids([8, 32], "auto", sizes)
    assert (set(fine.anchors), set(coarse.anchors)) == ({(10, 10)}, {(120, 30)})


def test_reach_counts_small_boxes_and_names_a_setting_that_works():
    corners = np.arange(10)[:, None] * np.full(2, 20.0)
    zeros = np.zeros(10, dtype=int)
    objects = Truth(zeros, zeros, np.hstack([corners, corners + 10]), zeros > 0)
    coarse, fine = ([Grid(cell=cell, anchors=[(10, 10)])] for cell in (32, 16))
    text = describe_reach(objects, coarse, 256, YoloParams())
    assert "10 of 10" in text and "With model.grid_size: 16 it is 0" in text
    assert "0 of 10" in describe_reach(objects, fine, 256, YoloParams(grid_size=16))

    # The anchors that fine-tuning keeps, not those that the params would fit.
    kept = [Grid(cell=16, anchors=[(90, 90)])]
    text = describe_reach(objects, kept, 256, YoloParams(grid_size=16, anchors="auto"))
    assert "10 unlike every anchor" in text and "With anchors fitted to these boxes it is 0" in text

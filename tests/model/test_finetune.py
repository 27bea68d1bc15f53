import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision.ops import box_convert, box_iou

from tests.model.conftest import assert_exports_alike
from yolo import Detector, load_model
from yolo.core.pictures import read_square
from yolo.core.spec import METADATA_KEY, require_spec
from yolo.errors import UserError
from yolo.training.finetune import _earlier_labels


def starting_from(path):
    return {"files": str(path.parent), "pretrained": path.name}


def in_format(version, path):
    """A model's description as that format had it."""
    added = {
        2: ["refines_edges", "symmetric", "unreported"],
        3: ["cfg"],
        4: ["max_objects", "flip_consistency"],
        5: ["scaling", "window", "keeps_shape", "global_context"],
        6: ["edge_consistency", "merged_from", "has_attention"],
        7: ["edge_quality"],
        8: ["half_scale"],
    }
    later = [key for since, keys in added.items() if since > version for key in keys]
    return require_spec(path).model_dump(mode="json", exclude=later) | {"format_version": version}


def tensors_before_format_7(path):
    """The edge map had no quality channels."""
    return {k: t[:8] if k.startswith("edges.output.") else t for k, t in load_file(path).items()}


def saved_in_format(version, path, folder):
    target = folder / f"format-{version}.safetensors"
    metadata = {METADATA_KEY: json.dumps(in_format(version, path))}
    save_file(tensors_before_format_7(path), target, metadata)
    return target


def test_fine_tuning_keeps_the_outputs_of_known_classes_and_the_anchors(trained, sample):
    first, _ = trained()
    smaller = replace(sample.train.truth, boxes=sample.train.truth.boxes / 2)
    manifest = replace(sample.train, classes=["Pizza", "dog", "cat", "owl"], truth=smaller)
    second, _ = trained(starting_from(first), manifest=manifest, learning_rate=1e-9)
    before, after = load_file(first), load_file(second)
    for name in ("heads.0.tower.0.0.weight", "edges.output.weight"):
        torch.testing.assert_close(after[name], before[name])
    for name in ("heads.0.output.weight", "heads.0.output.bias", "heads.0.shared.weight"):
        old, new = before[name].unflatten(0, (-1, 8)), after[name].unflatten(0, (-1, 9))
        torch.testing.assert_close(new[:, [0, 1, 2, 3, 4, 5, 7]], old[:, [0, 1, 2, 3, 4, 7, 5]])
    assert require_spec(second).grids == require_spec(first).grids


def test_a_merged_class_starts_from_its_members(trained, sample):
    first, _ = trained()
    truth = replace(sample.train.truth, labels=sample.train.truth.labels // 2)
    merged_from = {"thing": ["Cat", "bus", "owl"], "food": ["pizza"]}
    manifest = replace(sample.train, classes=[*merged_from], truth=truth, merged_from=merged_from)
    second, _ = trained(starting_from(first), manifest=manifest, learning_rate=1e-9)
    before, after = load_file(first), load_file(second)
    for name, offset in (("heads.0.output.weight", 0), ("heads.0.output.bias", np.log(2))):
        old, new = before[name].unflatten(0, (-1, 8)), after[name].unflatten(0, (-1, 7))
        torch.testing.assert_close(new[:, 5], (old[:, 5] + old[:, 6]) / 2 + offset)
        torch.testing.assert_close(new[:, 6], old[:, 7])
    with pytest.raises(UserError, match=r"data\.merge\.thing joins its classes cat, bus"):
        trained(starting_from(first), manifest=manifest, epochs=0)


@pytest.mark.parametrize("change", [{"grid_size": [16, 32]}, {"anchors": [1]}])
def test_other_slots_keep_the_backbone_and_cannot_be_scored_untrained(change, trained):
    first, _ = trained()
    second, _ = trained(starting_from(first) | change, learning_rate=1e-9)
    name = "neck.0.lateral.0.weight"
    torch.testing.assert_close(load_file(second)[name], load_file(first)[name])
    with pytest.raises(UserError, match=r"needs its own model\.grid_size: \[32\]"):
        trained(starting_from(first) | change, epochs=0)


def test_no_epochs_give_the_earlier_detections_for_the_classes_asked_for(trained, learnt, sample):
    manifest = replace(sample.train, classes=["owl", "pizza"])
    path, losses = trained(starting_from(learnt.weights), manifest=manifest, epochs=0)
    assert losses == []
    earlier, now = (Detector.load(model)(sample.val.paths) for model in (learnt.weights, path))
    assert {name for found in earlier for name in found.names} == {"cat", "bus", "pizza"}
    assert {name for found in now for name in found.names} == {"pizza"}
    for before, after in zip(earlier, now, strict=True):
        pizzas = np.array(before.names, dtype=str) == "pizza"
        np.testing.assert_allclose(after.scores, before.scores[pizzas], atol=1e-5)
        np.testing.assert_allclose(after.boxes, before.boxes[pizzas], atol=0.5)

    with pytest.raises(UserError, match=r"knows none of data\.classes.*cat, bus, pizza"):
        trained(starting_from(learnt.weights), manifest=replace(manifest, classes=["a"]), epochs=0)


@pytest.mark.parametrize("version", [2, 3])
def test_formats_2_and_3_open_and_keep_their_scores(version, learnt, sample, tmp_path):
    spec = in_format(version, learnt.weights)
    if version == 3:
        spec["params"] |= {"cfg": "", "weights": "", "names": ""}
    tensors = tensors_before_format_7(learnt.weights)
    save_file(tensors, old := tmp_path / "old", {METADATA_KEY: json.dumps(spec)})
    images = torch.tensor(read_square(sample.val.paths[0], 128)[0]).permute(2, 0, 1)[None].float()
    stored, current = load_model(old), load_model(saved_in_format(4, learnt.weights, tmp_path))
    one, other = (
        stored.rows(images),
        stored.rows(images.flip(3))[:, stored.slots((128, 128)).flipped],
    )
    before, now = stored.rows(images, mirror=True), current.rows(images, mirror=True)
    torch.testing.assert_close(before[..., 4], (one[..., 4] + other[..., 4]) / 2)

    # Only format 4 lowers the scores of boxes that the flip moves.
    assert (now[..., 4] <= before[..., 4] + 1e-6).all()
    assert 0.7 < now[..., 4].max() / before[..., 4].max() < 1


def test_only_from_format_6_does_a_box_lose_score_by_its_refinement(
    trained, learnt, sample, tmp_path
):
    old = saved_in_format(5, learnt.weights, tmp_path)
    images = torch.tensor(read_square(sample.val.paths[0], 128)[0]).permute(2, 0, 1)[None].float()
    stored = load_model(old)
    newer = load_model(saved_in_format(6, learnt.weights, tmp_path))
    before, now = stored.rows(images)[0], newer.rows(images)[0]
    outputs, best = stored(images), before[:, 4].argmax()
    torch.testing.assert_close(before[:, 4], outputs.objectness[0].sigmoid().detach())
    assert torch.equal(before[:, :4], now[:, :4])
    boxes = (
        stored.slots((128, 128)).decode(outputs.offsets)[0],
        box_convert(now[:, :4], "cxcywh", "xyxy"),
    )
    iou = box_iou(*(one[best, None].clamp(0, 128) for one in boxes)).item()
    assert iou < 1 and float(now[best, 4] / before[best, 4]) == pytest.approx(iou, abs=1e-4)
    assert not require_spec(trained(starting_from(old), epochs=0)[0]).edge_consistency


def test_a_model_of_format_6_is_scored_as_it_was_and_gains_the_quality_by_training(
    trained, learnt, sample, tmp_path
):
    old = saved_in_format(6, learnt.weights, tmp_path)
    images = torch.tensor(read_square(sample.val.paths[0], 128)[0]).permute(2, 0, 1)[None].float()
    before, now = (load_model(path).rows(images)[0] for path in (old, learnt.weights))
    torch.testing.assert_close(before[:, :4], now[:, :4], atol=1e-3, rtol=0)
    best = before[:, 4].argmax()
    assert before[best, 4] != now[best, 4] <= before[best, 4].sqrt()
    assert torch.equal(load_model(trained(starting_from(old), epochs=0)[0]).rows(images)[0], before)

    tuned = load_file(trained(starting_from(old), learning_rate=1e-9)[0])["edges.output.weight"]
    assert len(tuned) == 12
    torch.testing.assert_close(tuned[:8], load_file(old)["edges.output.weight"])


def test_a_model_of_format_4_keeps_its_square(trained, learnt, sample, tmp_path):
    old, newer = (saved_in_format(version, learnt.weights, tmp_path) for version in (4, 5))
    square = read_square(sample.val.paths[0], 128)[0]
    expected, found = Detector.load(newer)(square), Detector.load(old)(square.repeat(3, 1))
    assert len(found) and found.names == expected.names
    np.testing.assert_allclose(found.boxes, expected.boxes * [3, 1, 3, 1], atol=1e-3)
    assert_exports_alike(old, sample.val.paths[:2], tmp_path)
    assert require_spec(trained(starting_from(old), crop_size=64)[0]).keeps_shape


def test_a_model_of_format_1_opens_scores_and_trains_on(trained, learnt, sample, tmp_path):
    spec = in_format(1, learnt.weights)
    tensors = {k: t for k, t in load_file(learnt.weights).items() if not k.startswith("edges.")}
    save_file(tensors, old := tmp_path / "old.safetensors", {METADATA_KEY: json.dumps(spec)})

    found = Detector.load(old)(sample.val.paths[0])
    assert len(found)
    scored = Detector.load(trained(starting_from(old), epochs=0)[0])(sample.val.paths[0])
    np.testing.assert_array_equal(scored.boxes, found.boxes)
    assert require_spec(trained(starting_from(old))[0]).refines_edges


def test_classes_that_differ_only_in_case_keep_their_own_weights():
    assert _earlier_labels(["A", "a", "B", "b"], ["a", "A", "b"], Path()) == [1, 0, None, 2]

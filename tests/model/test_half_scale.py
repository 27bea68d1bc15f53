"""The second pass, for objects that are larger than the crop."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.model.conftest import assert_exports_alike
from tests.model.test_finetune import in_format, starting_from
from yolo import Detector, load_model
from yolo.core.pictures import read_upright
from yolo.core.spec import METADATA_KEY, require_spec
from yolo.export.onnx import raw_size, to_raw_onnx


def saved_with(spec, weights, target):
    save_file(load_file(weights), target, {METADATA_KEY: json.dumps(spec)})
    return target


@pytest.fixture
def with_pass(learnt, tmp_path):
    spec = in_format(8, learnt.weights) | {"half_scale": True}
    return saved_with(spec, learnt.weights, tmp_path / "half.safetensors")


def test_only_crops_that_cut_objects_get_it(trained, sample):
    truth = sample.train.truth
    small = replace(sample.train, truth=replace(truth, boxes=truth.boxes / 2))
    runs = {"crop_size": 64}, {"crop_size": 64, "manifest": small}, {}
    assert [require_spec(trained(**run)[0]).half_scale for run in runs] == [True, False, False]


def test_it_finds_objects_of_twice_the_learnt_size(with_pass, learnt, sample):
    pictures, compared = list(map(read_upright, sample.val.paths)), 0
    doubled = [picture.repeat(2, 0).repeat(2, 1) for picture in pictures]
    before, now = Detector.load(learnt.weights, 0.5, scale=1), Detector.load(with_pass, scale=1)
    for expected, found in zip(before(pictures), now(doubled), strict=True):
        for box, label in zip(2 * expected.boxes, expected.labels, strict=True):
            distances = np.abs(found.boxes[found.labels == label] - box).max(axis=1)
            assert distances.min() < 0.1 * (box[2:] - box[:2]).max()
            compared += 1
    assert compared >= 4


def test_it_adds_rows_and_gives_small_boxes_no_score(with_pass, learnt, sample):
    images = torch.tensor(read_upright(sample.val.paths[0])).permute(2, 0, 1)[None].float()
    before, rows = (load_model(path).rows(images)[0] for path in (learnt.weights, with_pass))
    assert torch.equal(rows[: len(before)], before)
    added = rows[len(before) :]
    crops = (added[:, 2:4] / torch.tensor(require_spec(with_pass).window)).amax(1)
    assert torch.equal(added[:, 4] > 0, crops > 0.5)


def test_onnx_has_it_at_any_size(with_pass, sample, tmp_path):
    assert_exports_alike(with_pass, sample.val.paths[:3], tmp_path)
    network = load_model(with_pass)
    session = onnxruntime.InferenceSession(to_raw_onnx(network))
    images = torch.rand(1, 3, *raw_size(network.spec), generator=torch.Generator().manual_seed(0))
    (rows,) = session.run(None, {"images": images.numpy()})
    assert session.get_outputs()[0].shape[1:] == list(rows.shape[1:])
    np.testing.assert_allclose(rows[..., 4], network.rows(255 * images)[..., 4], atol=1e-3)
    for path in (with_pass, tmp_path / "model.onnx"):
        assert len(Detector.load(path, 1, scale=1)(np.zeros((1, 3, 3), np.uint8))) == 0


def test_an_earlier_model_is_scored_as_it_was(trained, learnt, with_pass, tmp_path):
    old = saved_with(in_format(7, learnt.weights), learnt.weights, tmp_path / "old.safetensors")
    for path, expected in ((old, False), (with_pass, True)):
        scored, _ = trained(starting_from(path), epochs=0, crop_size=64)
        assert require_spec(scored).half_scale == require_spec(path).half_scale == expected

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from yolo import Detector
from yolo.config.detect import DetectParams
from yolo.config.fields import MIN_SCORE
from yolo.config.settings import Settings
from yolo.core.pictures import read_square, resized
from yolo.errors import UserError
from yolo.export.onnx import export
from yolo.inference.onnx_engine import OnnxEngine
from yolo.inference.torch_engine import TorchEngine
from yolo.models.file import load_model, save_model

CPU = Settings(YOLO_DEVICE="cpu")


def both(weights, exported, params, pixels):
    engines = TorchEngine(load_model(weights), params, CPU), OnnxEngine(exported, CPU)
    return [engine.run(pixels, MIN_SCORE) for engine in engines]


def assert_alike(expected, actual):
    assert expected.shape == actual.shape
    np.testing.assert_allclose(actual[:, 1:5], expected[:, 1:5], atol=0.1, rtol=0)
    np.testing.assert_allclose(actual[:, [0, 5, 6, 7]], expected[:, [0, 5, 6, 7]], atol=1e-3)


@pytest.fixture
def pixels(sample):
    return np.stack([read_square(path, 128)[0] for path in sample.val.paths])


@pytest.mark.parametrize("count", [1, 3, 12])
def test_onnx_matches_torch_at_any_batch_size(count, learnt, pixels):
    expected, actual = both(learnt.weights, learnt.onnx, DetectParams(), pixels[:count])
    assert set(expected[:, 0]) == set(range(count))
    assert_alike(expected, actual)


@pytest.mark.parametrize("size", [(200, 75), (31, 130), (7, 5), (700, 500)])
def test_onnx_matches_torch_at_any_size(size, learnt, pixels):
    batch = np.stack([resized(picture, size) for picture in pixels[:2]])
    expected, actual = both(learnt.weights, learnt.onnx, DetectParams(), batch)
    assert len(expected) and (expected[:, 3:5] <= np.add(size, 1e-3)).all()
    # Among hundreds of boxes, two with one score may come in either order.
    assert_alike(*(table[np.lexsort(table[:, 4::-1].round().T)] for table in (expected, actual)))


def test_other_grids_and_detect_params_are_exported(trained, pixels, tmp_path):
    params = DetectParams(nms_iou=0.7, box_voting=False, max_detections=4, mirror=False)
    weights, _ = trained({"grid_size": [16, 64], "anchors": "auto"}, epochs=3)
    export(load_model(weights), params, tmp_path / "model.onnx")
    for batch in (pixels[:3], np.tile(pixels[:3, :50], (1, 1, 2, 1))):
        expected, actual = both(weights, tmp_path / "model.onnx", params, batch)
        assert len(expected) == 3 * 4
        assert_alike(expected, actual)


def test_a_picture_with_nothing_in_it(learnt, tmp_path):
    blank = np.full((1, 128, 128, 3), 120, dtype=np.uint8)
    assert [len(Detector.load(model)(blank[0])) for model in (learnt.weights, learnt.onnx)] == [
        0,
        0,
    ]

    # Not even the lowest score is reached.
    network = load_model(learnt.weights)
    with torch.no_grad():
        network.heads[0].output.bias.view(-1, 8)[:, 4] = -50
    save_model(network, weights := tmp_path / "blind.safetensors")
    export(load_model(weights), DetectParams(), tmp_path / "blind.onnx")
    tables = both(weights, tmp_path / "blind.onnx", DetectParams(), blank)
    assert [table.shape for table in tables] == [(0, 8), (0, 8)]


def test_the_model_is_valid_and_names_its_classes(learnt):
    model = onnx.load(learnt.onnx)
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["classes"]) == ["cat", "bus", "pizza"]
    assert sys.prefix.encode() not in learnt.onnx.read_bytes()


def test_predicting_with_onnx_imports_no_torch(learnt, sample, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "yolo", "predict", learnt.onnx]
    command += [sample.val.paths[0], "--draw", "-o", tmp_path / "out"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "onnxruntime" in imports and "torch" not in imports


def test_files_that_are_not_our_models_are_explained(learnt, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(learnt.onnx.read_bytes()[:5000])
    foreign = onnx.load(learnt.onnx)
    del foreign.metadata_props[:]
    onnx.save(foreign, tmp_path / "foreign.onnx")
    torch.save({}, tmp_path / "best.pt")
    for name, message in {
        "cut.onnx": "not a whole ONNX model",
        "foreign.onnx": "not a model that yolo-dvc exported",
        "best.pt": "never opened",
        "absent.onnx": "no such model file",
    }.items():
        with pytest.raises(UserError, match=message):
            Detector.load(tmp_path / name)

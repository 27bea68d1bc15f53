"""`predict` and `export` on Darknet's own files."""

import json

import cv2
import numpy as np
import pytest
import torch

from tests.darknet_files import darknet_files
from yolo import Detector, load_model
from yolo.config.detect import DetectParams


@pytest.fixture
def files(tmp_path):
    return darknet_files(tmp_path / "my files")


@pytest.fixture
def model(files):
    return files[0], "--weights", files[1], "--names", files[2]


def test_predict_takes_the_files_or_their_export(command, model, sample, tmp_path):
    assert command("export", *model) is None
    assert command("predict", *model, sample.val.paths[0], "-o", "torch") is None
    assert command("predict", "small.onnx", sample.val.paths[0], "-o", "onnx") is None
    direct, exported = (
        json.loads((tmp_path / name / "detections.json").read_text())[0]["detections"]
        for name in ("torch", "onnx")
    )
    assert direct and [d["class"] for d in direct] == [d["class"] for d in exported]
    np.testing.assert_allclose(*([d["box"] for d in one] for one in (direct, exported)), atol=0.1)
    assert "--weights and --names" in command("predict", model[0], sample.val.paths[0])


def test_opencv_runs_the_raw_export(command, model, files, sample, tmp_path):
    assert command("export", *model, "--raw", "-o", "out/raw.onnx") is None
    pictures = [cv2.imread(str(path)) for path in sample.val.paths[:3]]
    blob = cv2.dnn.blobFromImages(pictures, 1 / 255, (64, 64), swapRB=True)
    network = cv2.dnn.readNetFromONNX(str(tmp_path / "out/raw.onnx"))
    network.setInput(blob)
    expected = load_model(*files).rows(torch.tensor(blob) * 255)
    np.testing.assert_allclose(network.forward(), expected, atol=1e-3)
    assert "a --raw one" in command("predict", "out/raw.onnx", sample.val.paths[0])


def test_export_overwrites_nothing(command, model, files, tmp_path):
    (tmp_path / "small.onnx").write_text("mine")
    assert "nothing is overwritten" in command("export", *model)
    assert "should end in .onnx" in command("export", *model, "-o", files[1])
    assert (tmp_path / "small.onnx").read_text() == "mine"


def test_boxes_pass_the_edge_only_without_clip(files, sample):
    def lowest(**params):
        detector = Detector.load(
            files[0], 0.1, DetectParams(**params), weights=files[1], names=files[2]
        )
        return detector(sample.val.paths[0]).boxes.min()

    assert lowest(clip=False) < lowest() == 0

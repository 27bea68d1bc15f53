"""The library as a guest in someone else's program."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from tests.darknet_files import darknet_files
from yolo import Detector, load_model
from yolo.core.pictures import read_square
from yolo.errors import UserError

HOST = """
import ctypes, gc, logging, os, random, sys, threading, warnings
import cv2, matplotlib, matplotlib.figure, numpy as np, timm, torch, torchvision
from PIL import Image

torch.set_num_threads(3)
torch.backends.cudnn.benchmark = True
matplotlib.rcParams["font.size"] = 17
os.environ["YOLO_WORKERS"] = "1"

def state():
    return {
        "bomb guard": Image.MAX_IMAGE_PIXELS,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "fill": torch.utils.deterministic.fill_uninitialized_memory,
        "threads": (torch.get_num_threads(), cv2.getNumThreads(), threading.active_count()),
        "cudnn": (torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic),
        "autograd": (torch.is_grad_enabled(), torch.get_default_device()),
        "torch's generator": torch.get_rng_state().tolist(),
        "other generators": (random.getstate(), np.random.get_state()[1].tolist()),
        "matplotlib": repr(dict.items(matplotlib.rcParams)),
        "environment": dict(os.environ),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "collector": (gc.isenabled(), gc.get_freeze_count()),
    }

libraries = []
sys.addaudithook(lambda event, args: event == "ctypes.dlsym" and libraries.append(args[1]))
before = state()

import yolo, yolo.report.report
weights, onnx, picture, *darknet = sys.argv[1:]
assert issubclass(yolo.errors.UserError, Exception)
yolo.inference.predictor.Predictor(weights, yolo.params.DetectParams()).predict([picture] * 3)
yolo.Detector.load(onnx)([picture, picture])
yolo.Detector.load(darknet[0], weights=darknet[1], names=darknet[2])(picture)
yolo.postprocess(yolo.load_model(weights).rows(torch.zeros(1, 3, 64, 64)))

changed = [key for key, value in state().items() if value != before[key]]
assert not changed and "mallopt" not in libraries, changed
"""


def test_import_load_and_predict_change_nothing_global_and_print_nothing(learnt, sample, tmp_path):
    arguments = [learnt.weights, learnt.onnx, sample.val.paths[0], *darknet_files(tmp_path)]
    environment = {
        k: v for k, v in os.environ.items() if "TELEMETRY" not in k and "CUBLAS" not in k
    }
    command = [sys.executable, "-c", HOST, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_large_photographs_open_without_lifting_the_hosts_guard(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for suffix in ("jpg", "png", "bmp"):
        Image.new("RGB", (40, 30)).save(tmp_path / f"large.{suffix}")
    for suffix in ("jpg", "png"):
        assert read_square(tmp_path / f"large.{suffix}", 8)[1].upright == (40, 30)
    with pytest.raises(UserError, match="MAX_IMAGE_PIXELS"):
        read_square(tmp_path / "large.bmp", 8)


@pytest.fixture(params=["weights", "onnx", "darknet"])
def detector(request, learnt, tmp_path):
    if request.param != "darknet":
        return Detector.load(getattr(learnt, request.param), device="cpu")
    cfg, weights, names = darknet_files(tmp_path)
    return Detector.load(cfg, weights=weights, names=names, device=torch.device("cpu"))


def test_a_detector_can_go_to_a_worker_process(detector, sample):
    expected = detector(sample.val.paths[0])
    assert len(expected)
    for other in (pickle.loads(pickle.dumps(detector)), copy.deepcopy(detector)):
        np.testing.assert_array_equal(other(sample.val.paths[0]).boxes, expected.boxes)


def test_a_copy_runs_its_own_weights(learnt, sample):
    original = Detector.load(learnt.weights, device="cpu")
    expected, other = original(sample.val.paths[0]), copy.deepcopy(original)
    for weight in other.engine._model.network.backbone.parameters():
        weight.data.zero_()
    assert not np.array_equal(other(sample.val.paths[0]).scores, expected.scores)
    np.testing.assert_array_equal(original(sample.val.paths[0]).scores, expected.scores)


def test_a_network_trains_after_predicting_in_inference_mode(learnt):
    network, images = load_model(learnt.weights), 255 * torch.rand(2, 3, 64, 64)
    with torch.inference_mode():
        network.rows(images)
    network.slots((64, 64)).decode(network.train()(images).offsets).sum().backward()
    assert network.heads[0].output.weight.grad.any()


def test_a_device_that_cannot_be_had_is_named(learnt, monkeypatch):
    for device, message in (("cuda:99", "cuda:99 is asked for"), ("gpu", "device: .*'gpu'")):
        with pytest.raises(UserError, match=message):
            Detector.load(learnt.weights, device=device)
    monkeypatch.setenv("YOLO_DEVICE", "cuda:99")
    assert Detector.load(learnt.onnx, device="cpu").classes

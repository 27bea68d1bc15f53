"""`make gpu-check` runs these. GPU_CHECK_DEVICE=cpu rehearses them without a card."""

import os

import numpy as np
import pytest
import torch

from tests.darknet_files import darknet_files, darknet_params
from yolo import Detector
from yolo.training.trainer import Trainer

DEVICE = os.environ.get("GPU_CHECK_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(
    DEVICE != "cpu" and not torch.cuda.is_available(), reason="needs a CUDA device"
)
MODELS = {"convolutions": {"grid_size": [16, 64]}, "transformer": {"backbone": "test_vit"}}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))


@pytest.fixture(params=["float32", "bfloat16", "float16"])
def settings(request):
    if request.param == "bfloat16" and DEVICE != "cpu" and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this card has no bfloat16")
    return {"YOLO_DEVICE": DEVICE, "YOLO_PRECISION": request.param}


@pytest.mark.skipif(DEVICE == "cpu", reason="a rehearsal")
def test_cuda_is_used_unasked(trained, capsys):
    trained(settings={"YOLO_DEVICE": "auto"})
    assert "Training on CUDA" in capsys.readouterr().out


@each_model
def test_a_second_and_a_resumed_run_give_the_same_bytes(
    model, settings, trained, interrupted, capsys
):
    run = {"model": model, "epochs": 2, "batch_size": 12, "crop_size": 96}
    first = trained(settings=settings, **run)[0].read_bytes()
    streamed = settings | {"YOLO_IMAGE_MEMORY_GB": 0}
    assert trained(settings=streamed, **run)[0].read_bytes() == first
    interrupted(3, settings=settings | {"YOLO_CHECKPOINT_SECONDS": 0}, **run)
    assert trained(settings=settings, **run)[0].read_bytes() == first
    assert "Resuming after step 3" in capsys.readouterr().out


def test_the_other_networks_repeat_their_bytes(settings, trained, tmp_path):
    for model in ({"name": "skipnet"}, darknet_params(*darknet_files(tmp_path))):
        assert trained(model, settings)[0].read_bytes() == trained(model, settings)[0].read_bytes()


@pytest.mark.skipif(DEVICE == "cpu", reason="a rehearsal")
@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
@each_model
def test_a_step_never_waits_for_the_gpu(model, optimizer, settings, trained, monkeypatch):
    def strict(*args, step=Trainer.step):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return step(*args)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "step", strict)
    _, losses = trained(model, settings, optimizer=optimizer, epochs=2)
    assert np.isfinite(losses[-1]["total"])


@each_model
def test_it_learns_and_its_boxes_agree_with_the_cpus(model, settings, trained, sample):
    path, losses = trained(model, settings, epochs=20)
    assert losses[-1]["total"] < losses[0]["total"]
    on_gpu, on_cpu = (
        Detector.load(path, 0.001, device=device)(sample.val.paths) for device in (DEVICE, "cpu")
    )
    for ours, theirs in zip(on_gpu, on_cpu, strict=True):
        # Two near scores may swap places, so each of the best boxes looks for its like.
        for box, score, label in zip(ours.boxes[:3], ours.scores, ours.labels, strict=False):
            nearest = np.abs(theirs.boxes - box).max(axis=1).argmin()
            assert theirs.boxes[nearest] == pytest.approx(box, abs=0.5)
            assert theirs.scores[nearest] == pytest.approx(score, abs=0.002)
            assert theirs.labels[nearest] == label
    assert sum(map(len, on_gpu))

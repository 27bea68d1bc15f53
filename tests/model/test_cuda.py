import pytest
import torch

from tests.darknet_files import darknet_files, darknet_params
from yolo.config.settings import Settings
from yolo.inference.predictor import Predictor
from yolo.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
AUTO = {"YOLO_DEVICE": "auto"}
MODEL = {"grid_size": [16, 64]}


def test_cuda_is_used_and_repeats_its_bytes(trained, capsys):
    first = trained(MODEL, AUTO, epochs=2)[0].read_bytes()
    assert "Training on CUDA" in capsys.readouterr().out
    assert trained(MODEL, AUTO, epochs=2)[0].read_bytes() == first
    assert trained(MODEL, AUTO | {"YOLO_IMAGE_MEMORY_GB": 0}, epochs=2)[0].read_bytes() == first


def test_the_other_networks_repeat_their_bytes(trained, tmp_path):
    for model in ({"name": "skipnet"}, darknet_params(*darknet_files(tmp_path))):
        assert trained(model, AUTO)[0].read_bytes() == trained(model, AUTO)[0].read_bytes()


def test_a_step_never_waits_for_the_gpu(trained, monkeypatch):
    def strict(*args, step=Trainer.step):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return step(*args)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "step", strict)
    _, losses = trained(MODEL, AUTO, epochs=10)
    assert losses[-1]["total"] < losses[0]["total"]


def test_a_cuda_model_predicts_alike_on_the_cpu(trained, sample):
    path, _ = trained(MODEL, AUTO, epochs=20)
    on_gpu, on_cpu = (
        Predictor(path, settings=Settings(YOLO_DEVICE=device)).predict(sample.val.paths[:1], 0.001)
        for device in ("cuda", "cpu")
    )
    assert on_gpu.scores[0] == pytest.approx(on_cpu.scores[0], abs=0.02)

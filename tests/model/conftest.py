import pytest

from yolo.models.file import save_model
from yolo.params import ModelParams, TrainParams
from yolo.settings import Settings
from yolo.training.checkpoint import Checkpoint
from yolo.training.loop import train


@pytest.fixture
def trained(sample, tmp_path_factory):
    """Train on the small sample, from random weights unless told. Gives the file and the losses."""

    def run(model=None, settings=None, manifest=sample.train, **params):
        settings = Settings(**{"YOLO_DEVICE": "cpu", **(settings or {})})
        path = tmp_path_factory.mktemp("model") / "model.safetensors"
        with Checkpoint(run.checkpoints, settings.checkpoint_seconds) as checkpoint:
            network, losses = train(
                manifest,
                ModelParams(**{"pretrained": False, **(model or {})}),
                TrainParams(**{"epochs": 1, "batch_size": 8, **params}),
                settings,
                checkpoint,
            )
            save_model(network, path)
        return path, losses

    run.checkpoints = tmp_path_factory.mktemp("checkpoints")
    return run

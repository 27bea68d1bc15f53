from dataclasses import replace

import numpy as np
import pytest

from yolo import Detector, load_model
from yolo.app.program import console_output
from yolo.config.detect import DetectParams
from yolo.config.schema import validate
from yolo.config.settings import Settings
from yolo.core.scaling import Scaling
from yolo.export.onnx import export
from yolo.models.file import save_model
from yolo.params import Params
from yolo.training.checkpoint import Checkpoint
from yolo.training.loop import Validation, train
from yolo.training.trainer import Trainer

EVERY_STEP = {"YOLO_CHECKPOINT_SECONDS": 0}
RUN = {"settings": EVERY_STEP, "epochs": 2, "batch_size": 12}  # of 3 steps each


@pytest.fixture
def trained(configured, sample, tmp_path_factory):
    """Train on the small sample, from random weights unless told. Gives the file and the losses."""

    def run(model=None, settings=None, manifest=sample.train, monitored=(), **params):
        settings = Settings(**{"YOLO_DEVICE": "cpu", **(settings or {})})
        path = tmp_path_factory.mktemp("model") / "model.safetensors"
        content = {
            "data": {"image_size": manifest.scaling.image_size},
            "model": {"pretrained": False, **(model or {})},
            "train": {"epochs": 1, "batch_size": 8, **params},
        }
        sections = validate(Params, content, "params.yaml")
        with (
            console_output(),
            Checkpoint(run.checkpoints, settings.checkpoint_seconds) as checkpoint,
        ):
            network, run.history = train(
                manifest,
                Validation(monitored, lambda _: 0.0),
                sections.model,
                sections.train,
                settings,
                checkpoint,
            )
            save_model(network, path)
        return path, run.history.losses

    run.checkpoints = tmp_path_factory.mktemp("checkpoints")
    return run


@pytest.fixture
def interrupted(trained, monkeypatch, capsys):
    def run(after, **params):
        def step(trainer, *batch, step=Trainer.step):
            if trainer.steps_done == after:
                raise KeyboardInterrupt
            step(trainer, *batch)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Trainer, "step", step)
            trained(**RUN | params)
        capsys.readouterr()
        (checkpoint,) = trained.checkpoints.iterdir()
        return checkpoint

    return run


def resized(manifest, size):
    zoom = size / manifest.scaling.image_size
    truth = replace(manifest.truth, boxes=manifest.truth.boxes * zoom)
    sizes = (manifest.sizes * zoom).round().astype(int)
    return replace(manifest, scaling=Scaling(image_size=size), sizes=sizes, truth=truth)


def assert_exports_alike(path, pictures, folder):
    export(load_model(path), DetectParams(), folder / "model.onnx")
    in_torch, in_onnx = (Detector.load(model, 0.05) for model in (path, folder / "model.onnx"))
    for expected, actual in zip(in_torch(pictures), in_onnx(pictures), strict=True):
        assert len(expected) and actual.names == expected.names
        np.testing.assert_allclose(actual.boxes, expected.boxes, atol=0.1, rtol=0)

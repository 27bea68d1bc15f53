import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from yolo.cli.main import main
from yolo.config.data import DataParams
from yolo.config.detect import DetectParams
from yolo.config.networks.yolo import YoloParams
from yolo.config.settings import Settings
from yolo.config.train import TrainParams
from yolo.core.manifest import read_manifest
from yolo.data.extract import extract
from yolo.data.sources import open_source
from yolo.errors import UserError

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"

for name in [name for name in os.environ if name.startswith("YOLO_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def configured():
    """torch as the stages set it."""
    from yolo.app.torch_settings import configure_torch

    configure_torch(Settings())


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real datasets are not beside this checkout")
    return SHARED


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`yolo-dvc`, in an empty folder. It gives the exit status or message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["yolo-dvc", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code

    return run


class Extraction:
    def __init__(self, source, output, cache, **params):
        params = DataParams(**{"classes": [], "min_area": 0, "image_size": 64, **params})
        with open_source(source, Settings(YOLO_CACHE=cache)) as dataset:
            self.summary = extract(dataset, params, output, workers=2)
        self.output = output
        self.train, self.val = read_manifest(output / "train"), read_manifest(output / "val")
        self.monitor = read_manifest(output / "monitor")

    def files(self, below="."):
        paths = sorted((self.output / below).rglob("*.*"))
        return {path.relative_to(self.output): path.read_bytes() for path in paths}


@pytest.fixture
def extracted(tmp_path_factory):
    """Extract a source into a new folder: every class, no cutoff, 64 pixels, unless told."""
    cache = tmp_path_factory.mktemp("cache")

    def run(source, **params):
        return Extraction(source, tmp_path_factory.mktemp("extracted"), cache, **params)

    run.cache = cache
    return run


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A small extraction of the synthetic sample."""
    folder = tmp_path_factory.mktemp("sample")
    source = folder / "sample.yaml"
    source.write_text("kind: sample\nsplits: {train: 24, val: 12}\n")
    return Extraction(source, folder / "out", folder, min_area=40000, image_size=128)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """A folder that `fill` fills in the first test process to ask for it, for all of them."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def folder(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                (root / name).mkdir()
                fill(root / name)
                done.touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def learnt(configured, sample, once):
    """A model that has learnt the small sample, in both forms. It needs the model hub."""
    from yolo.export.onnx import export
    from yolo.models.file import load_model, save_model
    from yolo.models.yolo.backbone import hub_weights
    from yolo.training.checkpoint import Checkpoint
    from yolo.training.loop import Validation, train

    try:
        hub_weights(YoloParams().backbone)
    except UserError:
        pytest.skip("the model hub cannot be reached")

    def fill(folder):
        params, settings = TrainParams(epochs=40, batch_size=8), Settings(YOLO_DEVICE="cpu")
        with Checkpoint(folder, settings.checkpoint_seconds) as checkpoint:
            network, history = train(
                sample.train, Validation([], len), YoloParams(), params, settings, checkpoint
            )
        save_model(network, weights := folder / "model.safetensors")
        export(load_model(weights), DetectParams(), folder / "model.onnx")
        (folder / "losses.json").write_text(json.dumps(history.losses))

    folder = once("learnt", fill)
    return SimpleNamespace(
        weights=folder / "model.safetensors",
        onnx=folder / "model.onnx",
        losses=json.loads((folder / "losses.json").read_text()),
    )

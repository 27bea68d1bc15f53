"""A result is never filed under inputs that did not make it."""

import re

import pytest

from stages.guard import Inputs
from tests.pipeline.conftest import STAGES
from yolo.app.paths import PARAMS
from yolo.errors import UserError
from yolo.params import load_params

# Python runs this at start-up. It saves params.yaml as training's first step begins.
EDITOR = """
import logging, pathlib

def save(record):
    if record.getMessage().startswith("Training on"):
        params = pathlib.Path("params.yaml")
        params.write_text(params.read_text().replace("epochs: 3", "epochs: 4"))
    return True

logging.getLogger("yolo.training.loop").addFilter(save)
"""


def test_params_saved_during_training_fail_it_and_going_back_costs_no_step(repo, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(EDITOR)
    lock = (repo.root / "dvc.lock").read_text()
    repo.set({"train.epochs": 3})
    output = repo.run("dvc", "repro", "train", check=False, PYTHONPATH=str(tmp_path))
    assert "changed while `train` ran: train.epochs (from 3 to 4)" in output
    assert (repo.root / "dvc.lock").read_text() == lock and "train" in repo.json("status")

    repo.set({"train.epochs": 3})
    assert "\n0 steps took" in repo.run("dvc", "repro", "train")
    resumed = repo.outputs()
    assert "Resuming" not in repo.run("python", "-m", "stages.train")
    assert repo.outputs() == resumed and not list(repo.root.glob("models/checkpoints/*"))


@pytest.fixture
def failing(repo, monkeypatch):
    """The stages that fail, if `change` happens while they run, and their messages."""
    monkeypatch.chdir(repo.root)
    monkeypatch.setattr("stages.guard.STARTED_NS", float("inf"))

    def run(change):
        guards, messages = {name: Inputs(name, load_params(PARAMS)) for name in STAGES}, {}
        change()
        for name, guard in guards.items():
            try:
                guard.check()
            except UserError as error:
                messages[name] = str(error)
        return messages

    return run


def test_a_stage_notices_its_own_params_only(failing, repo):
    assert list(failing(lambda: repo.set({"evaluate.threshold": 0.5}))) == [
        "evaluate",
        "plot",
        "export",
    ]
    assert list(failing(lambda: repo.set({"detect.clip": False}))) == ["detect", "plot", "trace"]
    assert failing(lambda: repo.set({"evaluate.threshold": "5e-1"})) == {}
    assert "trian: unknown key" in failing(lambda: repo.set({"trian.seed": 1}))["train"]


def test_a_stage_notices_its_own_code_and_data_only(failing, repo):
    for name, stages in {
        "yolo/training/loop.py": ["train"],
        "yolo/report/report.js": ["plot"],
        "data/photos/train/new.png": ["extract"],
        "data/photos/train/a.png": ["extract"],
        "weights/new.safetensors": ["train"],
        "data/extracted/val/000001.jpg": ["detect", "plot"],
        "data/photos/.DS_Store": [],
        "weights/README.md": [],
    }.items():
        messages = failing(lambda name=name: (repo.root / name).write_text("changed"))
        assert list(messages) == stages
        assert all(f"ran: {name}." in message for message in messages.values())
    assert list(failing((repo.root / "data/photos/val/d.png").unlink)) == ["extract"]
    assert failing((repo.root / "yolo/training/trainer.py").touch) == {}


def test_code_saved_while_python_starts_is_noticed(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    (edited := repo.root / "yolo/training/loop.py").touch()
    monkeypatch.setattr("stages.guard.STARTED_NS", edited.stat().st_mtime_ns)
    with pytest.raises(UserError, match=re.escape("ran: yolo/training/loop.py.")):
        Inputs("train", load_params(PARAMS))

"""Killing a real `dvc repro`, in one process and in two."""

import contextlib
import subprocess
import time

import psutil
import pytest

from tests.pipeline.conftest import new_repo
from yolo.evaluation.evaluate import evaluate
from yolo.inference.predictor import Predictor

EVERY_STEP = {"YOLO_CHECKPOINT_SECONDS": "0"}
LONGER = {"train.epochs": 25, "train.batch_size": 4}
TRAINED = ("models/model.safetensors", "metrics/loss.csv")


def kill_while_training(repo, choose, **env):
    """`choose` picks the processes to kill, from DVC's and all below it."""
    process = subprocess.Popen(
        ["dvc", "repro", "train"],
        cwd=repo.root,
        env=repo.environment(**EVERY_STEP, **env),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    while not list(repo.root.glob("models/checkpoints/*.checkpoint")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for victim in choose(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
    output = process.communicate(timeout=60)[0]  # ends when no process holds the pipe
    assert process.returncode and not (repo.root / TRAINED[0]).exists()
    return output


def ranks(family):
    return [process for process in family if "RANK" in process.environ()]


def test_a_killed_run_resumes_to_the_same_bytes(repo):
    repo.set(LONGER)
    kill_while_training(repo, lambda family: family)
    assert "Resuming after step" in repo.run("dvc", "repro", "train")
    resumed = [repo.outputs()[name] for name in TRAINED]
    assert not list(repo.root.glob("models/checkpoints/*"))
    assert "Resuming" not in repo.run("python", "-m", "stages.train")
    assert [repo.outputs()[name] for name in TRAINED] == resumed


def test_a_killed_rank_ends_the_run_which_resumes_to_the_same_bytes(repo):
    two = {"YOLO_PROCESSES": "2"}
    repo.set(LONGER)
    assert "training process" in kill_while_training(repo, lambda f: ranks(f)[-1:], **two)
    output = repo.run("dvc", "repro", "train", **two)
    assert "2 processes" in output and output.count("Resuming after step") == 1
    resumed = [repo.outputs()[name] for name in TRAINED]
    repo.run("python", "-m", "stages.train", **two)
    assert [repo.outputs()[name] for name in TRAINED] == resumed

    # The ranks do not outlive their launcher.
    repo.set({"train.epochs": 2000})
    kill_while_training(repo, lambda family: set(family) - set(ranks(family)), **two)


def test_two_processes_learn_as_well_as_one(learnt, sample, tmp_path):
    repo = new_repo(tmp_path)
    (tmp_path / "data/extracted").symlink_to(sample.output)
    repo.set({"model.pretrained": True, "train.epochs": 40, "train.batch_size": 8})
    repo.run("python", "-m", "stages.train", YOLO_PROCESSES="2")
    one, two = (
        evaluate(sample.val, Predictor(model).predict(sample.val.paths, 0.001), 0.25).overall
        for model in (learnt.weights, tmp_path / TRAINED[0])
    )
    assert (two.map, two.map50) == pytest.approx((one.map, one.map50), abs=0.1)  # on 12 images

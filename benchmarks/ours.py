"""Our own runs, each in a copy of the project."""

import re
import shutil
from pathlib import Path

from benchmarks.measure import copy_project, set_params, stage
from benchmarks.runs import Point, Run, score
from yolo.app.paths import DETECTIONS, PARAMS, TRAIN, VAL
from yolo.core.manifest import Manifest, read_detections, read_manifest
from yolo.params import load_params


def extracted(folder: Path, changes: list[str]) -> tuple[Manifest, Manifest]:
    shutil.rmtree(folder, ignore_errors=True)  # a checkpoint left there would shorten the run
    set_params(copy_project(folder), changes)
    stage("extract", folder)
    return read_manifest(folder / TRAIN), read_manifest(folder / VAL)


def train_ours(folder: Path, changes: list[str], **settings: str) -> Run:
    """The time is the whole `train` stage's, from its start to the model file."""
    train, val = extracted(folder, changes)
    seconds = stage("train", folder, **settings).seconds
    stage("detect", folder, **settings)
    log = (folder / "log.txt").read_text()
    steps_took = re.findall(r"steps took ([\d.]+) s", log)
    backgrounds = sum(map(int, re.findall(r"An epoch draws (\d+)", log)))
    point = Point(seconds, score(val, read_detections(folder / DETECTIONS)))
    epochs = load_params(folder / PARAMS).train.epochs
    return Run(
        epochs,
        sum(map(float, steps_took)),
        int((train.object_counts > 0).sum()) + backgrounds,
        [point],
    )

"""Our own runs, each in a project of its own."""

import re
import shutil
from pathlib import Path

from benchmarks.measure import copy_project, measure, set_params, stage
from benchmarks.runs import Run, score
from yolo.app.paths import DETECTIONS, MODEL, PARAMS, VAL
from yolo.config.fields import MIN_SCORE
from yolo.core.manifest import Manifest, read_detections, read_manifest
from yolo.inference.predictor import Predictor
from yolo.params import load_params


def new_project(folder: Path, changes: list[str], data: Path | None = None) -> None:
    """With the params that `init` plans for `data`, or else the default ones; then extracted."""
    shutil.rmtree(folder, ignore_errors=True)  # a checkpoint left there would shorten the run
    if data:
        folder.mkdir(parents=True)
        measure(["python", "-m", "yolo", "init", ".", "--data", str(data)], folder)
    else:
        copy_project(folder)
    set_params(folder, changes)
    stage("extract", folder)


def train_ours(
    folder: Path,
    changes: list[str],
    data: Path | None = None,
    originals: Manifest | None = None,
    **settings: str,
) -> Run:
    """Timed over the whole `train` stage. Scored on `originals`, or as the pipeline does."""
    new_project(folder, changes, data)
    cost = stage("train", folder, **settings)
    if originals:
        predictor = Predictor(folder / MODEL, load_params(folder / PARAMS).detect)
        metrics = score(originals, predictor.predict(originals.paths, MIN_SCORE))
    else:
        stage("detect", folder, **settings)
        metrics = score(read_manifest(folder / VAL), read_detections(folder / DETECTIONS))

    def logged(pattern: str) -> float:
        return sum(map(float, re.findall(pattern, (folder / "log.txt").read_text())))

    images = logged(r"(\d+) steps took") * logged(r"epochs in batches of (\d+)")
    speed = images and images / logged(r"steps took ([\d.]+) s")
    return Run(cost.seconds, cost.cpu_seconds, speed, logged(r"(\d+) epochs in batches"), metrics)

"""Our own runs, each in a project of its own."""

import re
import shutil
import threading
import time
from pathlib import Path
from statistics import median

from benchmarks.measure import copy_project, measure, set_params, stage
from benchmarks.runs import Run, score
from yolo import Detector
from yolo.app.paths import DETECTIONS, MODEL, PARAMS, VAL
from yolo.config.fields import MIN_SCORE
from yolo.config.settings import Settings
from yolo.core.manifest import Manifest, read_manifest, write_detections
from yolo.export.onnx import export
from yolo.inference.predictor import Predictor
from yolo.models.file import load_model
from yolo.params import load_params

TIMED_PICTURES = 9
TRACING = threading.Lock()  # torch exports one model at a time


def new_project(
    folder: Path, changes: list[str], data: Path | None = None, preset: str | None = None
) -> None:
    """Of `init` for `data`, or else with the default params; then with a `preset`'s; extracted."""
    shutil.rmtree(folder, ignore_errors=True)  # a checkpoint left there would shorten the run
    if data:
        folder.mkdir(parents=True)
        measure(["python", "-m", "yolo", "init", ".", "--data", str(data), "--no-copy"], folder)
    else:
        copy_project(folder)
    set_params(folder, changes)
    if preset:
        measure(["python", "-m", "yolo", "plan", "--preset", preset, "--write"], folder)
    stage("extract", folder)


def latency(model: Path, val: Manifest) -> float:
    """CPU seconds at one thread from a file to its detections: the median of the first pictures."""
    detector = Detector.load(model, settings=Settings.model_validate({"YOLO_WORKERS": 1}))
    times = []
    for path in val.paths[:TIMED_PICTURES]:
        start = time.thread_time()
        detector(path)
        times.append(time.thread_time() - start)
    return median(times)


def train_ours(
    folder: Path,
    changes: list[str],
    data: Path | None = None,
    originals: Manifest | None = None,
    preset: str | None = None,
    **settings: str,
) -> Run:
    """Timed over the whole `train` stage. Its ONNX file is scored, on `originals` if given."""
    new_project(folder, changes, data, preset)
    cost = stage("train", folder, **settings)
    model, val = folder / "model.onnx", originals or read_manifest(folder / VAL)
    with TRACING:
        export(load_model(folder / MODEL), load_params(folder / PARAMS).detect, model)
    found = Predictor(model).predict(val.paths, MIN_SCORE, None if originals else val.source_sizes)
    (folder / DETECTIONS).parent.mkdir(exist_ok=True)
    write_detections(folder / DETECTIONS, found)
    metrics = score(val, found) | {"latency": latency(model, val)}

    def logged(pattern: str) -> float:
        return sum(map(float, re.findall(pattern, (folder / "log.txt").read_text())))

    images = logged(r"(\d+) steps took") * logged(r"epochs in batches of (\d+)")
    speed = images and images / logged(r"steps took ([\d.]+) s")
    return Run(cost.seconds, cost.cpu_seconds, speed, logged(r"(\d+) epochs in batches"), metrics)

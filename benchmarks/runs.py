"""What a side-by-side benchmark records of one training run."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from yolo.config.evaluate import EvaluateParams
from yolo.core.boxes import Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.evaluate import evaluate


class Point(msgspec.Struct):
    seconds: float  # since the process started
    metrics: dict[str, float]


class Run(msgspec.Struct):
    epochs: int
    epoch_seconds: float  # of the epochs alone, without start-up
    images: int  # in an epoch
    points: list[Point]

    @property
    def final(self) -> Point:
        return self.points[-1]

    @property
    def images_a_second(self) -> float:
        return self.images * self.epochs / self.epoch_seconds


def score(manifest: Manifest, detections: Detections) -> dict[str, float]:
    """An unmeasured metric is -1, since JSON has no NaN."""
    metrics = evaluate(manifest, detections, EvaluateParams().threshold).metrics()
    return {name: -1 if value is None else value for name, value in metrics.items()}


def remembered(folder: Path, work: Callable[[Path], Run]) -> Run:
    """The benchmark takes hours on a CPU, so a second start keeps the runs that finished."""
    record = folder / "run.json"
    if not record.exists():
        print(f"Running {folder.name}", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        record.write_bytes(msgspec.json.encode(work(folder)))
    return msgspec.json.decode(record.read_bytes(), type=Run)

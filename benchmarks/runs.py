"""What a benchmark records of one training run."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from yolo.config.evaluate import EvaluateParams
from yolo.core.boxes import Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.evaluate import evaluate

RECORD = "run.json"


class Run(msgspec.Struct):
    seconds: float  # from the start of the process to the end of training
    cpu_seconds: float
    images_a_second: float  # without start-up
    epochs: float
    metrics: dict[str, float]

    def __str__(self) -> str:
        figures = (f"{key} {value:.3f}" for key, value in self.metrics.items() if value >= 0)
        return ", ".join([f"{self.seconds:.0f} s", f"{self.epochs:g} epochs", *figures])


def score(manifest: Manifest, detections: Detections) -> dict[str, float]:
    """An unmeasured metric is -1, since JSON has no NaN."""
    metrics = evaluate(manifest, detections, EvaluateParams().threshold).metrics()
    return {name: -1 if value is None else value for name, value in metrics.items()}


def remembered(folder: Path, work: Callable[[Path], Run]) -> Run:
    """The benchmark takes hours on a CPU, so a second start keeps the runs that finished."""
    record = folder / RECORD
    if not record.exists():
        print(f"Running {folder.name}", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        record.write_bytes(msgspec.json.encode(work(folder)))
    return msgspec.json.decode(record.read_bytes(), type=Run)

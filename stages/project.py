"""What the stages share: this repository's paths, and how a stage starts and fails."""

from collections.abc import Callable
from pathlib import Path

from yolo.errors import entry_point
from yolo.params import Params, load_params

PARAMS = Path("params.yaml")
EXTRACTED = Path("data/extracted")
TRAIN, VAL, MONITOR = EXTRACTED / "train", EXTRACTED / "val", EXTRACTED / "monitor"
MODELS, METRICS, REPORTS = Path("models"), Path("metrics"), Path("reports")
MODEL, ONNX_MODEL = MODELS / "model.safetensors", MODELS / "model.onnx"
CHECKPOINTS = MODELS / "checkpoints"  # no stage's output, or DVC would delete it before a run
DATA_SUMMARY, LOSS = METRICS / "data.json", METRICS / "loss.csv"
SNAPSHOTS, VALIDATION = REPORTS / "snapshots.json", METRICS / "validation.csv"
DETECTIONS, EVALUATION = REPORTS / "detections.json", REPORTS / "evaluation.json"


def run(stage: Callable[[Params], None]) -> None:
    """Every stage checks all the params, so that a mistake shows before any long work."""
    with entry_point():
        params = load_params(PARAMS)
        for folder in (MODELS, METRICS, REPORTS):
            folder.mkdir(exist_ok=True)
        stage(params)

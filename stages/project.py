"""What the stages share: this repository's paths, and how a stage starts and fails."""

import io
import sys
from collections.abc import Callable
from pathlib import Path

from yolo.errors import UserError
from yolo.params import Params, load_params

PARAMS = Path("params.yaml")
EXTRACTED = Path("data/extracted")
TRAIN, VAL = EXTRACTED / "train", EXTRACTED / "val"
MODELS, METRICS, REPORTS = Path("models"), Path("metrics"), Path("reports")
MODEL = MODELS / "model.safetensors"
DATA_SUMMARY, LOSS = METRICS / "data.json", METRICS / "loss.csv"
DETECTIONS, EVALUATION = REPORTS / "detections.json", REPORTS / "evaluation.json"


def run(stage: Callable[[Params], None]) -> None:
    """Every stage checks all the params, so that a mistake shows before any long work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        params = load_params(PARAMS)
        for folder in (MODELS, METRICS, REPORTS):
            folder.mkdir(exist_ok=True)
        stage(params)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

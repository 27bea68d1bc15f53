"""Where things are in a project. dvc.yaml declares the same."""

from pathlib import Path

PARAMS, PIPELINE, LOCK = Path("params.yaml"), Path("dvc.yaml"), Path("dvc.lock")
DATASET, WEIGHTS = Path("data/dataset"), Path("weights")  # the inputs that DVC versions
EXTRACTED = Path("data/extracted")
TRAIN, VAL, MONITOR = EXTRACTED / "train", EXTRACTED / "val", EXTRACTED / "monitor"

MODELS, METRICS, REPORTS = Path("models"), Path("metrics"), Path("reports")
MODEL, ONNX_MODEL = MODELS / "model.safetensors", MODELS / "model.onnx"
TRACED = MODELS / "traced.onnx"  # without the threshold
CHECKPOINTS = MODELS / "checkpoints"  # no stage's output, or DVC would delete it before a run
DATA_SUMMARY, SCORES = METRICS / "data.json", METRICS / "detection.json"
LOSS, VALIDATION = METRICS / "loss.csv", METRICS / "validation.csv"
SNAPSHOTS, DETECTIONS = REPORTS / "snapshots.json", REPORTS / "detections.json"
EVALUATION = REPORTS / "evaluation.json"
FIGURES, PAGE = REPORTS / "figures", REPORTS / "index.html"
REQUIREMENTS = Path("requirements.txt")

# DVC replaces or deletes these when the pipeline runs.
OUTPUTS = LOCK, EXTRACTED, MODELS, METRICS, REPORTS

"""The model that a command is given, with the settings that it takes from its file or project."""

from pathlib import Path
from typing import Any

import yaml

from yolo.cli.project import params_for
from yolo.config.detect import Threshold, Thresholds, describe_threshold
from yolo.config.schema import validate
from yolo.config.settings import load_settings
from yolo.errors import UserError
from yolo.inference.detector import Detector, is_onnx


def open_detector(
    model: Path, weights: Path | None, names: Path | None, threshold: str | None, **options: Any
) -> Detector:
    """Its threshold is the one given, or else the file's, the project's or the default."""
    settings, given, detect = load_settings(), parse_threshold(threshold), None
    if not is_onnx(model):
        from yolo.app.torch_settings import configure_torch

        configure_torch(settings)
        detect = params_for(model)[0].detect
    detector = Detector.load(
        model, given, detect, settings, weights=weights, names=names, **options
    )
    origin: Path | None = model if given is None else None
    if given is None and detector.engine.threshold is None:
        params, origin = params_for(model)
        detector.threshold = params.evaluate.threshold
    text = describe_threshold(detector.threshold) + (f" (from {origin})" if origin else "")
    print(f"Detecting on {detector.engine.device} at threshold {text}")
    return detector


def parse_threshold(text: str | None) -> Thresholds | None:
    """A number, or `{cat: 0.3, bus: 0.5}` as in params.yaml."""
    if text is None:
        return None
    try:
        value = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise UserError(
            f"--threshold: {text!r} should be a number or {{class: number, ...}}"
        ) from None
    return validate(Threshold, {"threshold": value}, "--threshold").threshold

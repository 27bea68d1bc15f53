"""`yolo-dvc predict`."""

import sys
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from yolo.cli.predict.drawing import drawing_writer
from yolo.cli.predict.inputs import find_sources
from yolo.cli.predict.pipeline import choose_output, create_output, predict_all
from yolo.cli.predict.writers import WRITERS, require_distinct_labels
from yolo.cli.project import params_for
from yolo.config.detect import Scale
from yolo.config.settings import load_settings
from yolo.errors import UserError
from yolo.inference.detector import Detector, is_onnx


def run(
    model: Path,
    weights: Path | None,
    names: Path | None,
    inputs: list[Path],
    output: Path | None,
    format: str,
    draw: bool,
    threshold: float | None,
    scale: Scale,
) -> None:
    faults = []

    def report(fault: object) -> None:
        faults.append(str(fault))
        tqdm.write(f"skipped {fault}", sys.stderr)

    output, sources = choose_output(output), find_sources(inputs, report)
    if not sources:
        raise UserError("there is nothing to predict on")
    if format == "yolo":
        require_distinct_labels(sources)

    (params, params_file), settings = params_for(model), load_settings()
    origin = f" (from {params_file})" if params_file and threshold is None else ""
    threshold = params.evaluate.threshold if threshold is None else threshold
    detect = None if is_onnx(model) else params.detect
    if not is_onnx(model):
        from yolo.app.torch_settings import configure_torch

        configure_torch(settings)
    detector = Detector.load(
        model, threshold, detect, settings, weights=weights, names=names, scale=scale
    )
    print(f"Detecting on {detector.engine.device} at threshold {threshold:g}{origin}")

    create_output(output)
    with ExitStack() as stack:
        writers = [stack.enter_context(WRITERS[format](output, detector.classes))]
        if draw:
            writers.append(stack.enter_context(drawing_writer(output, settings.workers)))
        pictures, detections = predict_all(detector, sources, writers, report)
    print(f"Wrote {detections} detections in {pictures} pictures to {output}")
    if faults:
        raise UserError(f"{len(faults)} of the inputs could not be read; each is named above")

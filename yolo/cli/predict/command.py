"""`yolo-dvc predict`."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tqdm import tqdm

from yolo.cli.model import open_detector
from yolo.cli.predict import datasets, tables
from yolo.cli.predict.drawn import drawing_writer
from yolo.cli.predict.inputs import Inputs
from yolo.cli.predict.output import INCOMPLETE, Output, Writer
from yolo.cli.predict.pipeline import Pipeline
from yolo.config.detect import Scale
from yolo.config.settings import load_settings
from yolo.errors import UserError

DATASETS = {"yolo": datasets.yolo_writer, "coco": datasets.coco_writer}


def run(
    model: Path,
    weights: Path | None,
    names: Path | None,
    inputs: list[str],
    output: Path | None,
    format: str,
    draw: bool,
    counts: bool,
    threshold: str | None,
    classes: list[str] | None,
    stride: int,
    scale: Scale,
) -> int | None:
    faults = 0

    def report(fault: object) -> None:
        nonlocal faults
        faults += 1
        tqdm.write(f"skipped {fault}", sys.stderr)

    if stride < 1:
        raise UserError(f"--stride: should be 1 or more, got {stride}")
    results, found, workers = Output(output), Inputs(inputs, report), load_settings().workers
    for line in found.account():
        print(line)
    if not found.sources:
        raise UserError("there is nothing to predict on")
    if format in DATASETS:
        datasets.require_distinct_names(found.sources)
    detector = open_detector(model, weights, names, threshold, scale=scale, classes=classes)
    pipeline = Pipeline(found.sources, stride, workers, report)

    def writers() -> Iterator[Writer]:
        if format in DATASETS:
            yield DATASETS[format](results, detector.classes)
        if format == "csv":
            yield tables.csv_writer(results.partial("detections.csv"))
        else:  # beside a dataset too, which has neither scores nor the inputs' names
            yield tables.json_writer(results.partial("detections.json"))
        if counts:
            yield tables.counts_writer(results.partial("counts.csv"), detector.reported_classes)
        if draw:
            yield drawing_writer(
                results.folder / "drawn", workers, lambda s: s != pipeline.cut_short
            )

    with _stopping_on_signal(pipeline.stop) as signals:
        results.create()
        with ExitStack() as stack:
            pipeline.run(detector, [stack.enter_context(writer) for writer in writers()])
        if pipeline.is_complete:
            results.complete()
    print(
        f"Wrote {pipeline.detections} detections in {pipeline.pictures} pictures "
        f"to {results.folder}"
    )
    if not pipeline.is_complete:
        print(f"Stopped early, so these are partial: see {INCOMPLETE} there", file=sys.stderr)
        return 128 + signals[0]
    if faults:
        raise UserError(f"{faults} of the inputs could not be read; each is named above")
    return None


@contextmanager
def _stopping_on_signal(stop: Callable[[], None]) -> Iterator[list[int]]:
    """The first signal stops the run between two pictures, and a second one at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        if received:
            sys.exit(128 + number)
        received.append(number)
        stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

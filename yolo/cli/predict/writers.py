"""Detections as JSON, CSV or YOLO labels, written as they come."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from yolo.cli.predict.inputs import Frame, Source
from yolo.core.boxes import to_yolo
from yolo.errors import UserError
from yolo.inference.detector import Prediction
from yolo.utils.tables import write_rows

Write = Callable[[Source, Frame | None, Prediction], None]
Writer = Callable[[Path, list[str]], AbstractContextManager[Write]]


@contextmanager
def json_writer(folder: Path, _: list[str]) -> Iterator[Write]:
    """A list with a line for each picture. It is closed even if the run is interrupted."""
    separator = ""

    def write(source: Source, frame: Frame | None, found: Prediction) -> None:
        nonlocal separator
        record = {
            "file": str(source.path),
            "frame": frame.number if frame else None,
            "width": found.size[0],
            "height": found.size[1],
            "detections": [
                {"class": name, "label": label, "score": score, "box": box}
                for name, label, score, box in _rounded(found)
            ],
        }
        file.write(f"{separator}\n{json.dumps(record)}")
        separator = ","

    with (folder / "detections.json").open("x", encoding="utf-8") as file:
        file.write("[")
        try:
            yield write
        finally:
            file.write("\n]\n")


@contextmanager
def csv_writer(folder: Path, _: list[str]) -> Iterator[Write]:
    def write(source: Source, frame: Frame | None, found: Prediction) -> None:
        place = str(source.path), frame.number if frame else None
        write_rows(file, ([*place, name, score, *box] for name, _, score, box in _rounded(found)))

    path = folder / "detections.csv"
    with path.open("x", encoding="utf-8", errors="surrogateescape", newline="") as file:
        write_rows(file, [["file", "frame", "class", "score", "x1", "y1", "x2", "y2"]])
        yield write


@contextmanager
def yolo_writer(folder: Path, classes: list[str]) -> Iterator[Write]:
    def write(source: Source, frame: Frame | None, found: Prediction) -> None:
        name = source.name / f"{frame.number:06d}.txt" if frame else _label_name(source)
        (path := folder / "labels" / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            for label, box in zip(found.labels, to_yolo(found.boxes, found.size), strict=True):
                print(label, *(f"{value:.6f}" for value in box), file=file)

    (folder / "classes.txt").write_text("\n".join([*classes, ""]), encoding="utf-8")
    yield write


def require_distinct_labels(sources: Sequence[Source]) -> None:
    owners: dict[Path, Source] = {}
    for source in sources:
        if not source.is_video and owners.setdefault(_label_name(source), source) != source:
            first = owners[_label_name(source)].path
            raise UserError(f"{first} and {source.path} would share one label file; rename one")


def _label_name(source: Source) -> Path:
    return source.name.with_suffix(".txt")


def _rounded(found: Prediction) -> Iterator[tuple[str, int, float, list[float]]]:
    numbers = found.labels.tolist(), found.scores.round(6).tolist(), found.boxes.round(2).tolist()
    return zip(found.names, *numbers, strict=True)


WRITERS: dict[str, Writer] = {"json": json_writer, "csv": csv_writer, "yolo": yolo_writer}

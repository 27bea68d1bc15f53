"""Detections and counts as JSON and CSV, written as they come."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from yolo.cli.predict.output import Journal, Result, Write
from yolo.inference.prediction import Prediction
from yolo.utils.tables import write_rows


@contextmanager
def json_writer(path: Path) -> Iterator[Write]:
    """A list with a line for each picture."""
    separator = ""

    def write(result: Result) -> None:
        nonlocal separator
        found = result.found
        record = _place(result) | {
            "width": found.size[0],
            "height": found.size[1],
            "detections": [
                {"class": name, "label": label, "score": score, "box": box}
                for name, label, score, box in _rounded(found)
            ],
        }
        journal.append(f"{separator}\n{json.dumps(record)}")
        separator = ","

    with Journal(path, "[", "\n]\n") as journal:
        yield write


@contextmanager
def csv_writer(path: Path) -> Iterator[Write]:
    def write(result: Result) -> None:
        file, frame, _ = _place(result).values()
        rows = ([file, frame, name, score, *box] for name, _, score, box in _rounded(result.found))
        journal.append(_csv(rows))

    header = ["file", "frame", "class", "score", "x1", "y1", "x2", "y2"]
    with Journal(path, _csv([header])) as journal:
        yield write


@contextmanager
def counts_writer(path: Path, classes: list[str]) -> Iterator[Write]:
    """A row for each picture, also where nothing was found."""

    def write(result: Result) -> None:
        counts, (file, frame, time) = Counter(result.found.names), _place(result).values()
        time = None if time is None else f"{time:.3f}"
        journal.append(_csv([[file, frame, time, *(counts[name] for name in classes)]]))

    with Journal(path, _csv([["file", "frame", "time", *classes]])) as journal:
        yield write


def _place(result: Result) -> dict[str, Any]:
    frame = result.found.frame
    number, time = (frame.number, frame.time) if frame else (None, None)
    return {"file": result.source.title, "frame": number, "time": time and round(time, 3)}


def _csv(rows: Iterable[Iterable[object]]) -> str:
    write_rows(text := io.StringIO(), rows)
    return text.getvalue()


def _rounded(found: Prediction) -> Iterator[tuple[str, int, float, list[float]]]:
    numbers = found.labels.tolist(), found.scores.round(6).tolist(), found.boxes.round(2).tolist()
    return zip(found.names, *numbers, strict=True)

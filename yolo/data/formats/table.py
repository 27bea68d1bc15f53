"""CSV with a header and a row for each box: file, class, x1, y1, x2, y2."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from typing import NamedTuple

from yolo.data.dataset import Annotation, LabelFile, LabelledImage, declared_size
from yolo.data.formats import geometry
from yolo.data.split_names import split_named_in
from yolo.data.tree import slashed
from yolo.errors import UserError
from yolo.utils.text import GLIMPSE_BYTES, tidy

CORNERS = ("x1", "y1", "x2", "y2")
# What headers call each column, without case or punctuation; the likelier spellings first.
COLUMNS = {
    "file": "file filename filepath imagepath imagename imagefile image img path imageid",
    "class": "class classname label labelname category categoryname name classid",
    "x1": "x1 xmin left",
    "y1": "y1 ymin top",
    "x2": "x2 xmax right",
    "y2": "y2 ymax bottom",
    "width": "imagewidth width",
    "height": "imageheight height",
    "split": "split subset set",
    "score": "score confidence",
    "frame": "frame",
    "angle": "angle rotation theta",
}
FURTHER_POINTS = ("x0", "x3")  # then x1, y1, x2, y2 are two points of a polygon
MAX_TITLE_LINES = 10


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    columns: dict[str, int]

    @property
    def has_boxes(self) -> bool:
        is_polygon = any(name in self.names for name in FURTHER_POINTS)
        return {"file", "class", *CORNERS} <= self.columns.keys() and not is_polygon


def find_header(text: str) -> Header | None:
    """The first line that names a column of files."""
    for number, line in enumerate(text[:GLIMPSE_BYTES].splitlines()[:MAX_TITLE_LINES], 1):
        delimiter = max(",;\t", key=line.count)
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)]
        columns = {
            column: names.index(spelling)
            for column, spellings in COLUMNS.items()
            for spelling in reversed(spellings.split())
            if spelling in names
        }
        if "file" in columns:
            return Header(number, delimiter, names, columns)
    return None


def rows(name: str, text: str, header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds something, with its line number."""
    reader = csv.reader(
        StringIO(text, newline=""), delimiter=header.delimiter, skipinitialspace=True
    )
    try:
        for cells in reader:
            if reader.line_num <= header.line or not "".join(cells).strip():
                continue
            if "".join(cells[len(header.names) :]).strip():
                raise csv.Error("more cells than the header has")
            cells += [""] * (len(header.names) - len(cells))
            yield reader.line_num, {key: _text(cells[at]) for key, at in header.columns.items()}
    except csv.Error as error:
        raise UserError(f"{name}, line {reader.line_num}: {error}") from None


def read(name: str, text: str) -> LabelFile:
    if not (header := find_header(text)) or not header.has_boxes:
        raise UserError(f"{name}: needs a header with file, class, x1, y1, x2 and y2")
    images: dict[tuple[str, str | None], LabelledImage] = {}
    origins, sizes_are_boxes = (name,), True
    for line, row in rows(name, text, header):
        try:
            box, size = _annotation(row), (_number(row, "width", 0), _number(row, "height", 0))
        except ValueError as error:
            raise UserError(f"{name}, line {line}: {error}") from None
        key = picture, split = slashed(row["file"]), split_named_in(row.get("split", ""))
        if key not in images:
            images[key] = LabelledImage(picture, [], origins, declared_size(*size), split=split)
        if box:
            images[key].annotations.append(box)
            sizes_are_boxes &= abs(size[0] - box.x2 + box.x1) + abs(size[1] - box.y2 + box.y1) <= 2
    for image in images.values():
        image.size = None if sizes_are_boxes else image.size
        geometry.allow_fractions(image)
    return LabelFile(name, [*images.values()])


def _annotation(row: dict[str, str]) -> Annotation | None:
    """None for a row with only a file, which says that the picture is empty."""
    if not row["file"]:
        raise ValueError("no file name")
    if row.get("frame") and not re.search(r"\.(jpe?g|png)$", row["file"], re.IGNORECASE):
        raise ValueError(f"{row['file']} is a video; label its frames as pictures")
    if _number(row, "angle", 0):
        raise ValueError("the box has an angle, whose unit and centre the table does not give")
    if not any(row[key] for key in ("class", *CORNERS)):
        return None
    if not (label := tidy(row["class"])):
        raise ValueError("a box has no class")
    x1, y1, x2, y2 = (_number(row, corner) for corner in CORNERS)
    return Annotation(label, x1, y1, x2, y2)


def _number(row: dict[str, str], key: str, default: float | None = None) -> float:
    text = row.get(key, "")
    try:
        # A decimal comma, unless it may as well be the comma of 1,234.
        plain = text if re.fullmatch(r"[1-9]\d?,\d{3}", text) else text.replace(",", ".")
        return default if default is not None and not text else float(plain)
    except ValueError:
        raise ValueError(f"{key} should be a plain number, got {text[:40]!r}") from None


def _text(cell: str) -> str:
    """Without the quote that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=[-=+@])", "", cell) if cell.startswith("'") else cell.strip()

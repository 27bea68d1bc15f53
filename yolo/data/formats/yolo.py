"""YOLO text labels: a row `class x y width height` or `class x1 y1 x2 y2 ...`, in fractions."""

import re
from itertools import pairwise

from yolo.data.dataset import LAYOUT_FILE, Annotation, LabelFile, LabelledImage
from yolo.data.formats import geometry
from yolo.errors import UserError
from yolo.utils.text import numbered_lines

MAX_FRACTION = 2  # anything greater is in pixels
MARGIN = 0.01
_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf)"
_CLASS = r"\d+(?:\.0*|\.\d{0,2}0+e\+0[0-2])?"  # also as numpy.savetxt writes it
# A file that starts with ROW is YOLO's. One with four numbers in a row may be a faulty one.
ROW = re.compile(rf"\s*{_CLASS}(?:[ \t]+{_NUMBER}){{4,}}[ \t]*(?:[\r\n]|$)", re.I)
NUMBERS = re.compile(rf"(?m)^[^:\n]{{0,80}}?(?<![\w.])(?:{_NUMBER}[ \t,;]+){{3}}{_NUMBER}")
EXTRA_COLUMNS = "keypoints_and_extra_columns_dropped"
SAY_WHICH = f"in {LAYOUT_FILE}, `rows: boxes` reads the first four numbers as the box"


class RowReader:
    """Reads all of a dataset's files, since only together do they show what long rows are.

    An annotation's label is its class number, until the class lists name it.
    """

    def __init__(self, rows: str | None) -> None:
        self._rows = rows  # `boxes` or `polygons`, if the dataset says
        self.lines: dict[str, dict[str, int]] = {}  # where each file first has each class number
        self._polygons: list[tuple[str, list[float]]] = []  # while they are all of one length
        self._lengths_differ = False
        self._boxes = self._overhanging = 0  # while they all fit as two corners
        self._may_be_corners = True

    def read(self, name: str, text: str) -> LabelFile:
        annotations, first_lines = [], self.lines.setdefault(name, {})
        for number, line in numbered_lines(text):
            try:
                annotations.append(annotation := self._annotation(name, line))
            except ValueError as error:
                raise UserError(f"{name}, line {number}: {error}") from None
            first_lines.setdefault(annotation.label, number)
        return LabelFile(name, [LabelledImage("", annotations, (name,), fractions=True)])

    def doubt(self) -> str:
        """Why the rows that were read may mean something else."""
        if self._may_be_corners and self._overhanging > max(1, self._boxes / 2):
            first = next(name for name, lines in self.lines.items() if lines)
            return f"{first} and the rest: each row looks like x1 y1 x2 y2, not a centre and a size"
        rows = [values for _, values in self._polygons]
        if self._rows or not rows:
            return ""
        could_be_keypoints = sum(map(_are_keypoints, rows)) >= 0.9 * len(rows)
        if could_be_keypoints and sum(map(_is_plain_polygon, rows)) <= len(rows) / 2:
            return (
                f"{self._polygons[0][0]} and the rest: each row could be a box with keypoints, or "
                f"a polygon; {SAY_WHICH}, and `rows: polygons` all of them as an outline"
            )
        return ""

    def _annotation(self, name: str, line: str) -> Annotation:
        try:
            label, *values = map(float, line.split())
        except ValueError:
            raise ValueError(f"expected numbers with spaces between, got {line[:60]!r}") from None
        if not label.is_integer() or label < 0:
            raise ValueError(f"class {label:g} has no name; classes are counted from 0")
        repair = ""
        if len(values) > 4 and self._starts_with_box(values):
            values, repair = values[:4], EXTRA_COLUMNS
        if len(values) == 4:
            corners = geometry.centred(*values)
            self._note_box(values, corners)
        elif len(values) >= 6 and len(values) % 2 == 0:
            corners = geometry.enclosing(values[::2], values[1::2])
            self._note_polygon(name, values)
        elif len(values) == 5:
            raise ValueError(f"{values[4]:g} is no confidence, and may be an angle; {SAY_WHICH}")
        else:
            hint = f"; {SAY_WHICH}" if len(values) > 4 else ""
            raise ValueError(f"{len(values)} numbers after the class are no box or polygon{hint}")
        if not all(abs(value) <= MAX_FRACTION for value in values):
            raise ValueError("coordinates should be fractions of the image, from 0 to 1")
        return Annotation(str(int(label)), *corners, repair=repair)

    def _starts_with_box(self, values: list[float]) -> bool:
        rest = values[4:]
        if self._rows:
            return self._rows == "boxes"
        if len(rest) == 1:
            return 0 <= rest[0] <= 1  # a detector's confidence
        visibility = set(rest[2::3])
        if len(rest) % 3 == 0 and visibility <= {0, 1, 2} and (2 in visibility or len(rest) % 2):
            return True
        if len(rest) < 6 or len(rest) % 2:
            return False
        box, outline = geometry.centred(*values[:4]), geometry.enclosing(rest[::2], rest[1::2])
        return all(abs(a - b) < MARGIN / 5 for a, b in zip(box, outline, strict=True))

    def _note_box(self, values: list[float], corners: geometry.Corners) -> None:
        if self._may_be_corners:
            x1, y1, x2, y2 = values
            self._may_be_corners = x1 < x2 <= 1 and y1 < y2 <= 1
            self._boxes += 1
            self._overhanging += not _inside(corners)

    def _note_polygon(self, name: str, values: list[float]) -> None:
        if self._polygons and len(values) != len(self._polygons[0][1]):
            self._polygons, self._lengths_differ = [], True
        if not self._lengths_differ:
            self._polygons.append((name, values))


def _inside(corners: geometry.Corners) -> bool:
    return min(corners) >= -MARGIN and max(corners) <= 1 + MARGIN


def _holds(corners: geometry.Corners, x: float, y: float) -> bool:
    x1, y1, x2, y2 = corners
    return x1 - MARGIN <= x <= x2 + MARGIN and y1 - MARGIN <= y <= y2 + MARGIN


def _are_keypoints(values: list[float]) -> bool:
    """Whether the row starts with a box that holds most of the rest. 0, 0 is an unseen point."""
    box, rest = geometry.centred(*values[:4]), values[4:]
    for step in (2, 3):
        if len(rest) % step == 0 and _inside(box):
            points = zip(rest[::step], rest[1::step], strict=True)
            held = [_holds(box, x, y) or x == y == 0 for x, y in points]
            if sum(held) >= 0.8 * len(held):
                return True
    return False


def _is_plain_polygon(values: list[float]) -> bool:
    """Convex, and its second point, which would be a box's size, lies among the others."""
    points = [complex(x, y) for x, y in zip(values[::2], values[1::2], strict=True)]
    edges = [end - start for start, end in pairwise(points + points[:2])]
    turns = [(first.conjugate() * second).imag for first, second in pairwise(edges)]
    is_convex = min(turns) >= -1e-6 or max(turns) <= 1e-6
    return is_convex and _holds(geometry.centred(*values[:4]), *values[2:4])

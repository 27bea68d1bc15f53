"""Shapes and conventions that several formats share, as boxes."""

import math
from collections.abc import Sequence
from itertools import accumulate

from yolo.data.dataset import LabelledImage

Corners = tuple[float, float, float, float]
EMPTY: Corners = (0, 0, 0, 0)
WHOLE = 1.01  # the largest fraction of a picture, with rounding

FROM_ROTATED = "rotated_boxes_enclosed"
FROM_FRACTIONS = "boxes_in_fractions_scaled"
NO_AREA = "no_area"  # a point or a line, which makes no class by itself


def enclosing(xs: Sequence[float], ys: Sequence[float]) -> Corners:
    return min(xs), min(ys), max(xs), max(ys)


def centred(x: float, y: float, width: float, height: float) -> Corners:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def rotated(corners: Corners, radians: float) -> Corners:
    """The box that encloses one turned about its centre, whichever way."""
    if not math.isfinite(radians):
        return EMPTY
    x1, y1, x2, y2 = corners
    width, height = abs(x2 - x1), abs(y2 - y1)
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    return centred(
        (x1 + x2) / 2, (y1 + y2) / 2, width * cos + height * sin, width * sin + height * cos
    )


def mask_box(counts: str | list[int], height: int) -> Corners:
    """From COCO's run lengths, which go down the columns and start with the background."""
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    edges, xs, ys = list(accumulate(runs)), [], []
    for start, end in zip(edges[::2], edges[1::2], strict=False):
        if end > start and height > 0:
            (x1, y1), (x2, y2) = divmod(start, height), divmod(end - 1, height)
            xs += [x1, x2 + 1]
            ys += [y1, y2 + 1] if x1 == x2 else [0, height]
    return enclosing(xs, ys) if xs else EMPTY


def _unpacked(text: str) -> list[int]:
    """Five bits a character, the lowest first; later runs are relative to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (byte - 48 for byte in text.encode()):
        value, shift = value | (code & 31) << shift, min(shift + 5, 40)
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def has_fractions(image: LabelledImage, limit: float = WHOLE) -> bool:
    """Whether its boxes, if they were pixels, would all lie in the first pixel."""
    boxes = image.annotations
    return all(box.x2 <= limit and box.y2 <= limit for box in boxes) and any(
        0 < box.x2 - box.x1 < 1 or 0 < box.y2 - box.y1 < 1 for box in boxes
    )


def read_as_fractions(image: LabelledImage) -> None:
    image.fractions = True
    for annotation in image.annotations:
        annotation.area, annotation.repair = None, annotation.repair or FROM_FRACTIONS


def allow_fractions(image: LabelledImage) -> LabelledImage:
    """For formats of corners, where fractions can mean only one thing."""
    if has_fractions(image):
        read_as_fractions(image)
    return image

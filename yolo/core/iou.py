"""Box overlap, for NumPy arrays and torch tensors alike. No pixel is added to a side."""

from collections.abc import Sequence
from typing import Any

Corners = Sequence[Any]  # x1, y1, x2 and y2, as arrays that broadcast


def area(box: Corners) -> Any:
    x1, y1, x2, y2 = box
    return (x2 - x1).clip(min=0) * (y2 - y1).clip(min=0)


def intersection_and_union(first: Corners, second: Corners) -> tuple[Any, Any]:
    """IoU is their ratio."""
    top_left = [first[axis].clip(min=second[axis]) for axis in (0, 1)]
    bottom_right = [first[axis].clip(max=second[axis]) for axis in (2, 3)]
    intersection = area(top_left + bottom_right)
    return intersection, area(first) + area(second) - intersection

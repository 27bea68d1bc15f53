"""Boxes as NumPy arrays: [N, 4] of x1, y1, x2, y2 in pixels."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # width, height


def from_coco(boxes: ArrayLike) -> Array:
    """From COCO's x, y, width, height."""
    xywh = np.asarray(boxes, dtype=np.float64).reshape(-1, 4)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def to_coco(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], sizes(boxes)])


def to_yolo(boxes: Array, picture_size: Size) -> Array:
    """Centre x, centre y, width and height, as fractions of the picture."""
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, sizes(boxes)]) / (picture_size * 2)


def sizes(boxes: Array) -> Array:
    """[N, 2] of width and height."""
    return boxes[:, 2:] - boxes[:, :2]


@dataclass(frozen=True)
class BoxTable:
    """The boxes of a whole split, a row each, ordered by image."""

    images: Array  # positions in the manifest, from 0
    labels: Array  # positions in the class list, from 0
    boxes: Array

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, indices: Array | slice) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[indices] for f in fields(self)})

    def starts(self, image_count: int) -> Array:
        """Image i has the boxes from starts[i] up to starts[i + 1]."""
        return np.searchsorted(self.images, np.arange(image_count + 1))

    def in_image(self, image: int) -> Self:
        return self[slice(*np.searchsorted(self.images, [image, image + 1]))]


@dataclass(frozen=True)
class Truth(BoxTable):
    crowds: Array  # true for an ignore region: a crowd, or an object under the cutoff

    @property
    def objects(self) -> "Truth":
        return self[~self.crowds]


@dataclass(frozen=True)
class Detections(BoxTable):
    scores: Array  # falling within an image

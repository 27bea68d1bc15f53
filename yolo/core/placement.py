"""Where a picture lies in the network's input, for a crop in training and a tile in prediction."""

from typing import NamedTuple

import numpy as np

from yolo.core.boxes import Array

FILL_VALUE = 114  # the gray around a picture


class Placement(NamedTuple):
    """`position = source * scale + offset`. Both are [..., 2], and a negative scale flips."""

    scale: Array
    offset: Array

    def move(self, boxes: Array) -> Array:
        corners = boxes.reshape(-1, 2, 2) * self.scale[..., None, :] + self.offset[..., None, :]
        return np.sort(corners, axis=1).reshape(-1, 4)

    def inverse(self) -> "Placement":
        return Placement(1 / self.scale, -self.offset / self.scale)


def round_up(side: int, unit: int) -> int:
    return (side + unit - 1) // unit * unit

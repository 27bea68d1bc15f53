"""Where a picture lies in the network's input, for a crop in training and a tile in prediction."""

from typing import NamedTuple

import numpy as np

from yolo.core.boxes import Array, Size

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

    def render(self, pixels: Array, size: Size) -> Array:
        """What an input of `size` shows of the picture. Only that part is read."""
        import cv2  # only training comes here, and the light install does without it

        (shown,), limit = (
            self.inverse().move(np.array([0, 0, *size])),
            np.array(pixels.shape[1::-1]),
        )
        left, top = low = np.clip(shown[:2] - 1, 0, limit - 1).astype(int)
        right, bottom = np.clip(shown[2:] + 2, low + 1, limit).astype(int)
        # OpenCV puts a pixel's centre, not its corner, at a whole number.
        shift = (low + 0.5) * self.scale + self.offset - 0.5
        matrix = np.column_stack([np.diag(self.scale), shift])
        return cv2.warpAffine(
            pixels[top:bottom, left:right], matrix, size, borderValue=[FILL_VALUE] * 3
        )


def round_up(side: int, unit: int) -> int:
    return (side + unit - 1) // unit * unit

"""Augmentation, on the host: a device gets only the crops, as uint8."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from yolo.config.train import AugmentParams
from yolo.core.boxes import Array, Size, sizes
from yolo.core.placement import FILL_VALUE, Placement

ASPECT_JITTER = 0.4  # change of aspect ratio, relative to `scale`
MOSAIC_SCALE = 0.7


class Views(NamedTuple):
    """V rectangles that fill a batch: one for each image, or the four of a mosaic."""

    outputs: Array  # the image of the batch that each is part of
    sources: Array  # the one whose region it shows
    frames: Array  # [V, 4], its box in that image
    in_mosaic: Array


def lay_out(count: int, size: Size, mosaic: float, generator: np.random.Generator) -> Views:
    """Four tiles meet at a seam point. Without mosaic that is the far corner, which leaves one."""
    is_mosaic = generator.random(count) < mosaic
    seams = np.where(is_mosaic[:, None], generator.uniform(0.3, 0.7, (count, 2)), 1) * size
    outputs, tiles = np.nonzero(is_mosaic[:, None] | (np.arange(4) == 0))
    far, seams = np.column_stack([tiles % 2, tiles // 2]) == 1, seams[outputs].astype(int)
    frames = np.hstack([np.where(far, seams, 0), np.where(far, size, seams)])
    return Views(outputs, (outputs + tiles) % count, frames, is_mosaic[outputs])


def place(
    views: Views,
    picture_sizes: Array,
    focus: Array,
    zoom: Array,
    params: AugmentParams,
    generator: np.random.Generator,
) -> Placement:
    """Of each view's picture in its frame: centred if it fits, or else showing its `focus` box."""

    def uniform(columns: int) -> Array:
        return generator.uniform(-1, 1, (len(focus), columns))

    scale = (1 + params.scale * uniform(1)) * (1 + ASPECT_JITTER * params.scale * uniform(2))
    scale *= zoom * np.where(views.in_mosaic, MOSAIC_SCALE, 1)[:, None]
    frame = sizes(views.frames)
    spare = frame - picture_sizes * scale
    room = (frame - sizes(focus) * scale).clip(min=0)
    showing_focus = (frame + room * uniform(2) - (focus[:, :2] + focus[:, 2:]) * scale) / 2
    offset = np.where(spare >= 0, spare / 2, showing_focus.clip(spare, 0))
    offset += params.shift * frame * uniform(2)
    flipped = generator.random(scale.shape) < [params.flip, params.flip_vertical]
    return Placement(np.where(flipped, -scale, scale), np.where(flipped, frame - offset, offset))


def render(
    views: Views, placements: Placement, picture_sizes: Array, pictures: Iterable[Array], size: Size
) -> Array:
    """uint8 [B, height, width, 3], from each view's picture, which is held only for its turn.

    The loop holds nothing but OpenCV, which lets other threads run meanwhile.
    """
    frames = sizes(views.frames)
    shown = placements.inverse().move(np.hstack([np.zeros_like(frames), frames]))
    low = np.clip(shown[:, :2] - 1, 0, picture_sizes - 1).astype(int)
    high = np.clip(shown[:, 2:] + 2, low + 1, picture_sizes).astype(int)
    # OpenCV puts a pixel's centre, not its corner, at a whole number.
    shifts = (low + 0.5) * placements.scale + placements.offset - 0.5
    matrices = np.dstack([placements.scale[:, None] * np.eye(2), shifts])

    batch = np.empty((views.outputs[-1] + 1, size[1], size[0], 3), np.uint8)
    places = np.column_stack([views.outputs, views.frames, low, high]).tolist()
    for picture, matrix, corners in zip(pictures, matrices, places, strict=True):
        output, x1, y1, x2, y2, left, top, right, bottom = corners
        source, target = picture[top:bottom, left:right], batch[output, y1:y2, x1:x2]
        cv2.warpAffine(source, matrix, (x2 - x1, y2 - y1), target, borderValue=[FILL_VALUE] * 3)
    return batch


def color_jitter(batch: Array, strength: float, generator: np.random.Generator) -> None:
    """In place. Brightness, contrast, saturation and tint are one matrix for each image."""
    amounts = strength * generator.uniform(-1, 1, (6, len(batch), 1, 1))
    brightness, contrast, saturation = 1 + amounts[:3]
    tint = 1 + np.hstack(list(amounts[3:])) / 4
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    bias = (brightness * (1 - contrast) * FILL_VALUE).repeat(3, axis=1)
    matrices = np.concatenate([brightness * contrast * tint * mix, bias], axis=2)
    for image, matrix in zip(batch, matrices, strict=True):
        cv2.transform(image, matrix, image)

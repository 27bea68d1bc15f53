"""Further passes of a network over its input: flipped, and at half scale."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo.core.boxes import Size
from yolo.core.iou import intersection_and_union
from yolo.core.placement import FILL_VALUE, round_up
from yolo.core.spec import ModelSpec
from yolo.models.batch import Decoded
from yolo.models.slots import Slots


def with_flipped(own: Decoded, flipped: Decoded, slots: Slots, consistency: bool) -> Decoded:
    """Each slot is averaged with its counterpart in the flipped image."""
    width, (boxes, objectness, classes) = slots.size[0], own
    other_boxes, other_objectness, other_classes = (
        part.index_select(1, slots.flipped) for part in flipped
    )
    x1, y1, x2, y2 = other_boxes.unbind(-1)
    other_boxes = torch.stack([width - x2, y1, width - x1, y2], -1)
    weight = other_objectness / (objectness + other_objectness + 1e-12)
    objectness = (objectness + other_objectness) / 2
    if consistency:  # a box that the flip moves is seldom well placed
        objectness = objectness * agreement(boxes, other_boxes, slots.size)
    boxes = boxes + weight * (other_boxes - boxes)
    return Decoded(boxes, objectness, classes + weight * (other_classes - classes))


def with_half_scale(
    predict: Callable[[Tensor, Size], Decoded], images: Tensor, size: Size, spec: ModelSpec
) -> Decoded:
    """The second pass is for objects that no crop held whole, so only its large boxes count."""
    own = predict(images, size)
    boxes, objectness, classes = predict(*padded(F.avg_pool2d(images, 2), spec.stride))
    x1, y1, x2, y2 = (boxes := 2 * boxes).split(1, dim=-1)
    crop_width, crop_height = spec.input_size
    crops = torch.maximum((x2 - x1) / crop_width, (y2 - y1) / crop_height)
    large = boxes, objectness * (2 * crops - 1).clamp(0, 1), classes
    return Decoded(*(torch.cat(parts, dim=1) for parts in zip(own, large, strict=True)))


def padded(images: Tensor, unit: int) -> tuple[Tensor, Size]:
    height, width = images.shape[2:]
    size = round_up(width, unit), round_up(height, unit)
    return F.pad(images, (0, size[0] - width, 0, size[1] - height), value=FILL_VALUE), size


def agreement(first: Tensor, second: Tensor, size: Size) -> Tensor:
    """[..., 1]: the IoU, inside the image, of two estimates [..., 4] of the same boxes."""
    views = (clipped(view, size).split(1, -1) for view in (first, second))
    intersection, union = intersection_and_union(*views)
    return intersection / (union + 1e-6)


def clipped(boxes: Tensor, size: Size) -> Tensor:
    limits = torch.stack([boxes.new_zeros(()) + side for side in size * 2])  # a trace follows this
    return boxes.clamp(min=0).minimum(limits)

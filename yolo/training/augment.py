"""Flip, scale, shift, mosaic and colour, on whole batches on the device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo.config.train import AugmentParams
from yolo.models.batch import CROWD, PADDING, Targets

FILL_VALUE = 114.0
MIN_VISIBLE = 0.25  # share of a box that must stay in view
MIN_SIDE = 1.0  # pixels
ASPECT_JITTER = 0.4  # change of aspect ratio, relative to `scale`


def augment(
    images: Tensor, targets: Targets, size: int, params: AugmentParams
) -> tuple[Tensor, Targets]:
    """uint8 [B, H, W, 3] to float [B, 3, size, size] from 0 to 255, with the boxes moved along.

    An output is four tiles that meet at a seam point. A tile shows one image of the batch at
    `position = source * scale + offset`, in fractions of the side. Without mosaic the seam is the
    far corner, so the first tile fills the picture.
    """
    count, device = len(images), images.device

    def uniform(*shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device) * 2 - 1

    def bernoulli(probability: float, *shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device) < probability

    tiles = torch.arange(4, device=device)
    far_side = torch.stack([tiles % 2, tiles // 2], dim=1).bool()  # [4, 2]: right, bottom
    sources = (torch.arange(count, device=device)[:, None] + tiles) % count
    mosaic = bernoulli(params.mosaic, 1, 1)
    seam = torch.where(mosaic, 0.5 + 0.2 * uniform(1, 2), 1.0)
    low, high = torch.where(far_side, seam, 0.0), torch.where(far_side, 1.0, seam)

    scale = (1 + params.scale * uniform(4, 1)) * (1 + ASPECT_JITTER * params.scale * uniform(4, 2))
    scale = scale * torch.where(mosaic, 0.7, 1.0)
    scale[..., 0] *= torch.where(bernoulli(params.flip, 4), -1.0, 1.0)
    offset = (low + high) / 2 + params.shift * uniform(4, 2) - scale / 2

    pictures = _warp(images, sources, scale, offset, seam, size)
    if params.color:
        pictures = _colour_jitter(pictures, params.color * uniform(6))
    moved = _move_boxes(Targets(*(t[sources] for t in targets)), images.shape[1], scale, offset)
    # Without mosaic the other tiles are empty, and their padding would slow the loss.
    shown = targets.labels.shape[1] * (4 if params.mosaic else 1)
    return pictures, Targets(*(part[:, :shown] for part in _clip_boxes(moved, low, high, size)))


def _warp(
    images: Tensor, sources: Tensor, scale: Tensor, offset: Tensor, seam: Tensor, size: int
) -> Tensor:
    """One bilinear lookup for the whole batch, stacked into a single tall picture."""
    count, side = images.shape[:2]
    centres = (torch.arange(size, device=images.device) + 0.5) / size
    # The mapping is separable, so all but the last step works on [B, tile, size, axis].
    points = (centres[:, None] - offset[:, :, None]) / scale[:, :, None]
    outside = (points < 0) | (points > 1)
    x, y = points.clamp(0.5 / side, 1 - 0.5 / side).unbind(-1)
    lookup = torch.stack([x, (y + sources[..., None]) / count], dim=-1) * 2 - 1
    x, y = lookup.masked_fill(outside, -3).unbind(-1)

    right, bottom = (centres[:, None] > seam).unbind(-1)
    x = torch.where(right[:, None], x[:, 1::2], x[:, 0::2])  # [B, top or bottom, column]
    y = torch.where(bottom[:, None], y[:, 2:], y[:, :2])  # [B, left or right, row]
    x = torch.where(bottom[..., None], x[:, 1:], x[:, :1])
    y = torch.where(right[:, None], y[:, 1, :, None], y[:, 0, :, None])

    tall = images.flatten(0, 1).float().sub_(FILL_VALUE).permute(2, 0, 1).expand(count, -1, -1, -1)
    return F.grid_sample(tall, torch.stack([x, y], dim=-1), align_corners=False).add_(FILL_VALUE)


def _colour_jitter(pictures: Tensor, amounts: Tensor) -> Tensor:
    """Brightness, contrast, saturation and tint, as one 3 x 3 matrix and a bias an image."""
    brightness, contrast, saturation = (1 + amounts[:, :3, None, None]).unbind(1)
    tint = 1 + amounts[:, 3:, None] / 4
    mix = saturation * torch.eye(3, device=pictures.device) + (1 - saturation) / 3
    matrix = brightness * contrast * tint * mix
    bias = brightness * (1 - contrast) * FILL_VALUE
    # Pixels as rows, which leaves the result channels-last.
    pixels = torch.baddbmm(bias, pictures.flatten(2).mT, matrix.mT).clamp_(0, 255)
    return pixels.mT.unflatten(2, pictures.shape[2:])


def _move_boxes(targets: Targets, side: int, scale: Tensor, offset: Tensor) -> Targets:
    """[B, tile, M] boxes in source pixels, to fractions of the output."""
    corners = targets.boxes.unflatten(-1, (2, 2)) / side
    corners = corners * scale[:, :, None, None] + offset[:, :, None, None]
    return Targets(torch.cat([corners.amin(-2), corners.amax(-2)], dim=-1), targets.labels)


def _clip_boxes(targets: Targets, low: Tensor, high: Tensor, size: int) -> Targets:
    """Clip each box to its tile, drop those that left it, and join the tiles."""
    whole = targets.boxes * size
    boxes = whole.clamp(size * low.tile(2)[:, :, None], size * high.tile(2)[:, :, None])
    sides, whole_sides = boxes[..., 2:] - boxes[..., :2], whole[..., 2:] - whole[..., :2]
    visible = (sides.prod(-1) >= MIN_VISIBLE * whole_sides.prod(-1)) | (targets.labels == CROWD)
    labels = targets.labels.where(visible & (sides.amin(-1) >= MIN_SIDE), PADDING)
    return Targets(boxes.flatten(1, 2), labels.flatten(1))

"""Label assignment: which slots are positives of which objects, for a whole batch at once."""

import torch
from torch import Tensor

from yolo.models.batch import CROWD, Outputs, Targets
from yolo.models.slots import Slots

ANCHORS_PER_OBJECT = 2
SLOTS_PER_OBJECT = 6


def paired_iou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and GIoU of boxes [..., 4] in the same positions.

    torchvision's paired version indexes with a mask, which makes the host wait for the GPU.
    """
    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    size, other_size = (high - low).relu(), (other_high - other_low).clamp(min=1e-3)
    # Twice the sides of the overlap and of the hull. `minimum` and `maximum` have costly gradients.
    gap, total = (first - second).abs().unflatten(-1, (2, 2)).sum(-2), size + other_size
    intersection, hull = _area(torch.stack([total - gap, total + gap]).relu()) / 4
    union = _area(size) + _area(other_size) - intersection
    iou = intersection / union
    return iou, iou - 1 + union / hull


def _area(sizes: Tensor) -> Tensor:
    """`prod` would make the host wait for the GPU in the backward pass."""
    width, height = sizes.unbind(-1)
    return width * height


@torch.no_grad()
def assign(slots: Slots, boxes: Tensor, scores: Tensor, targets: Targets) -> Tensor:
    """For each slot [B, N], the index of its object in `targets`, or -1.

    An object may take the slots of its nearest anchors in the 3 x 3 cells around its centre. It
    takes those whose current `boxes` [B, N, 4] and `scores` [B, N] suit it best.
    """
    low, high = targets.boxes.split(2, dim=-1)
    mismatch = ((high - low).clamp(min=1e-3)[:, :, None] / slots.anchors).log().square().sum(-1)
    anchors = mismatch.topk(min(ANCHORS_PER_OBJECT, len(slots.anchors)), largest=False).indices
    candidates, inside = (
        t.flatten(2) for t in slots.around(low.lerp(high, 0.5)[:, :, None], anchors)
    )

    images = torch.arange(len(boxes), device=boxes.device)[:, None, None]
    iou, giou = paired_iou(boxes[images, candidates], targets.boxes[:, :, None])
    closeness = 1 + giou  # positive, and it still ranks boxes that miss a small object
    alignment = (scores[images, candidates].sqrt() * iou**3).add(closeness, alpha=1e-6) * inside
    alignment, picks = (alignment * (targets.labels >= 0)[..., None]).topk(SLOTS_PER_OBJECT)

    # A slot that two objects want goes to the one that ranks it first, then to the closer box.
    priority = closeness.gather(2, picks)
    priority[..., 0].add_(2)
    priority = (priority * (alignment > 0)).flatten(1)
    chosen = candidates.gather(2, picks).flatten(1)
    best = torch.full_like(scores, 1e-9).scatter_reduce(1, chosen, priority, "amax")  # over 0
    objects = torch.arange(picks.shape[1], device=boxes.device)[:, None]
    winners = objects.where((priority == best.gather(1, chosen)).view_as(picks), -1).flatten(1)
    return torch.full_like(scores, -1, dtype=torch.long).scatter_reduce(1, chosen, winners, "amax")


@torch.no_grad()
def background_weights(outputs: Outputs, targets: Targets, slots: Slots) -> Tensor:
    """[B, N]: how far the labels say that a slot without an object is empty, from 0 to 1.

    They say nothing in an ignore region, or of what the model takes for an unlabelled class.
    """
    weights = (~in_ignore_regions(slots, targets)).float()
    if targets.unlabelled is None:
        return weights
    return weights * (outputs.classes.softmax(-1) * (1 - targets.unlabelled[:, None])).sum(-1)


def in_ignore_regions(slots: Slots, targets: Targets) -> Tensor:
    """[B, N]: whether a slot's cell has its centre in an ignore region, or holds a small one."""
    low, high = targets.boxes[..., None].split(2, dim=2)
    middles = low.lerp(high, 0.5)
    regions = (targets.labels == CROWD)[..., None, None]
    masks = []
    for grid in slots.grids:
        centres = torch.arange(grid.cell / 2, max(slots.size), grid.cell, device=low.device)
        covers = centres.clamp(low, high) == centres
        nearest = (centres - middles).abs() < grid.cell / 2
        columns, rows = ((covers | nearest) & regions).float().unbind(2)
        width, height = (side // grid.cell for side in slots.size)
        covered = (rows[..., :height].mT @ columns[..., :width] > 0)[..., None]
        masks.append(covered.expand(-1, -1, -1, len(grid.anchors)).flatten(1))
    return torch.cat(masks, dim=1)

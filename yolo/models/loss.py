"""The loss of the `yolo` and `darknet` networks."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo.models.assign import SLOTS_PER_OBJECT, assign, in_ignore_regions, paired_iou
from yolo.models.batch import Outputs, Targets
from yolo.models.slots import Slots

BOX_WEIGHT = 5.0
EDGE_WEIGHT = 5.0
JITTER = 0.07  # of a box's size
# Added to the objectness logit in training alone. It moves the best threshold to about 0.25.
CALIBRATION = 0.55


def detection_loss(
    outputs: Outputs,
    targets: Targets,
    slots: Slots,
    softmax: bool = True,
    refine: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """The weighted LOSS_PARTS, each a mean over the slots that hold an object.

    Objectness learns the IoU of its own box, so that scores rank well-placed boxes first.
    The classes share a `softmax`, or else each has a sigmoid. `refine` is a second stage on
    boxes [B, K, 4], which is trained on the positives.
    """
    boxes, logits = slots.decode(outputs.offsets), outputs.objectness + CALIBRATION
    matched = assign(slots, boxes, logits.sigmoid(), targets)
    positive, matched = matched >= 0, matched.clamp(min=0)
    true_boxes = targets.boxes.take_along_dim(matched[..., None], dim=1)
    true_labels = targets.labels.gather(1, matched).clamp(min=0)

    weights = _class_weights(true_labels, positive, outputs.classes.shape[-1])
    iou, losses = _box_loss(boxes, true_boxes)
    box = (losses * weights).sum()
    if refine:
        most = min(len(slots), SLOTS_PER_OBJECT * targets.labels.shape[1])
        best = (positive + logits.sigmoid()).topk(most).indices
        proposals, truths = (b.take_along_dim(best[..., None], 1) for b in (boxes, true_boxes))
        # Boxes on training images are already accurate, so noise is added before refinement.
        proposals = proposals.detach()
        proposals = proposals + JITTER * _sides(proposals) * torch.randn_like(proposals)
        _, losses = _box_loss(refine(proposals), truths)
        box = box + (losses * weights.gather(1, best)).sum()

    quality = iou.detach() * positive
    objectness = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    classes = _class_loss(outputs.classes.flatten(0, 1), true_labels.flatten(), softmax)
    parts = [
        box,
        (objectness * (positive | ~in_ignore_regions(slots, targets))).sum(),
        (classes.view_as(positive) * weights).sum(),
    ]
    return torch.stack(parts) / positive.sum().clamp(min=1)


def _class_loss(logits: Tensor, labels: Tensor, softmax: bool) -> Tensor:
    if softmax:
        return F.cross_entropy(logits, labels, reduction="none")
    one_hot = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return F.binary_cross_entropy_with_logits(logits, one_hot.float(), reduction="none").sum(1)


def _box_loss(boxes: Tensor, true_boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Each box's IoU and loss."""
    iou, giou = paired_iou(boxes, true_boxes)
    # IoU is flat while one box lies inside the other, which leaves a small object's centre adrift.
    edges = ((boxes - true_boxes) / _sides(true_boxes)).abs().log1p().mean(-1)
    return iou, BOX_WEIGHT * (1 - giou) + EDGE_WEIGHT * edges


def _sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1).tile(2)


def _class_weights(labels: Tensor, positive: Tensor, class_count: int) -> Tensor:
    """Weights that average 1 over the positive slots, higher for the batch's rare classes."""
    classes = torch.arange(class_count, device=labels.device)
    members = labels.where(positive, -1)[..., None] == classes
    weights = members.sum((0, 1)).clamp(min=1).rsqrt()[labels] * positive
    return weights * positive.sum() / weights.sum().clamp(min=1e-6)

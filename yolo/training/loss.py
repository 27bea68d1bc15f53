"""The detection loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo.models.detector import Outputs
from yolo.models.slots import Slots
from yolo.training.assign import assign, in_crowds, paired_iou
from yolo.training.targets import Targets

LOSS_PARTS = ("box", "objectness", "class")
BOX_WEIGHT = 5.0
EDGE_WEIGHT = 5.0


def detection_loss(outputs: Outputs, targets: Targets, slots: Slots) -> Tensor:
    """The weighted LOSS_PARTS, each a mean over the slots that hold an object.

    Objectness learns the IoU of its own box, so that scores rank well-placed boxes first.
    """
    boxes = slots.decode(outputs.offsets)
    owners = assign(slots, boxes, outputs.objectness.sigmoid(), targets)
    taken, owners = owners >= 0, owners.clamp(min=0)
    true_boxes = targets.boxes.take_along_dim(owners[..., None], dim=1)
    true_labels = targets.labels.gather(1, owners).clamp(min=0)

    iou, generalised = paired_iou(boxes, true_boxes)
    quality = iou.detach() * taken
    objectness = F.binary_cross_entropy_with_logits(outputs.objectness, quality, reduction="none")
    classes = F.cross_entropy(
        outputs.classes.flatten(0, 1), true_labels.flatten(), reduction="none"
    )
    # IoU is flat while one box lies inside the other, which leaves a small object's centre adrift.
    true_sizes = (true_boxes[..., 2:] - true_boxes[..., :2]).clamp(min=1).tile(2)
    edges = ((boxes - true_boxes) / true_sizes).abs().log1p().mean(-1)
    weights = _balance(true_labels, taken, outputs.classes.shape[-1])
    parts = [
        (BOX_WEIGHT * (1 - generalised) + EDGE_WEIGHT * edges) * weights,
        objectness * (taken | ~in_crowds(slots, targets)),
        classes.view_as(taken) * weights,
    ]
    return torch.stack(parts).sum((1, 2)) / taken.sum().clamp(min=1)


def _balance(labels: Tensor, taken: Tensor, class_count: int) -> Tensor:
    """Weights that average 1 over the taken slots, higher for the batch's rare classes."""
    classes = torch.arange(class_count, device=labels.device)
    members = labels.where(taken, -1)[..., None] == classes
    weights = members.sum((0, 1)).clamp(min=1).rsqrt()[labels] * taken
    return weights * taken.sum() / weights.sum().clamp(min=1e-6)

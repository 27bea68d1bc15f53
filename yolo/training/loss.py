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
CLASS_WEIGHT = 1.0
CLASS_SMOOTHING = 0.0
FOCUS = 0.0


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
    if FOCUS:
        objectness = objectness * (outputs.objectness.sigmoid() - quality).abs() ** FOCUS
    classes = F.cross_entropy(
        outputs.classes.flatten(0, 1),
        true_labels.flatten(),
        reduction="none",
        label_smoothing=CLASS_SMOOTHING,
    )
    parts = [
        BOX_WEIGHT * (1 - generalised) * taken,
        objectness * (taken | ~in_crowds(slots, targets)),
        CLASS_WEIGHT * classes.view_as(taken) * taken,
    ]
    return torch.stack(parts).sum((1, 2)) / taken.sum().clamp(min=1)

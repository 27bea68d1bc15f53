"""The loss of the `yolo` and `darknet` networks."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo.models.assign import SLOTS_PER_OBJECT, assign, paired_iou
from yolo.models.batch import Outputs, Refined, Targets
from yolo.models.slots import Slots

BOX_WEIGHT = 5.0
QUALITY_WEIGHT = 0.5  # of the second stage's score, against the objectness
JITTER = 0.07  # of a box's size
# Added to the objectness logit in training alone. It moves the best threshold towards 0.25.
# Refinement lowers scores too, so it needs less.
CALIBRATION, REFINED_CALIBRATION = 0.55, 0.1


def detection_loss(
    outputs: Outputs,
    targets: Targets,
    slots: Slots,
    background: Tensor,
    softmax: bool = True,
    refine: Callable[[Tensor], Refined] | None = None,
) -> Tensor:
    """The weighted LOSS_PARTS, each a mean over the slots that hold an object.

    Objectness learns the IoU of its own box, so that scores rank well-placed boxes first.
    The classes share a `softmax`, or else each has a sigmoid. `refine` is a second stage on
    boxes [B, K, 4]: it learns to move the positives, and to score the likeliest others too.
    """
    boxes = slots.decode(outputs.offsets)
    logits = outputs.objectness + (REFINED_CALIBRATION if refine else CALIBRATION)
    scores = logits.detach().sigmoid()
    matched = assign(slots, boxes, scores, targets)
    positive, matched = (matched >= 0).float(), matched.clamp(min=0)
    true_boxes, true_labels = _take(targets.boxes, matched), targets.labels.gather(1, matched)
    true_labels, count = true_labels.clamp(min=0), positive.sum().clamp(min=1)

    weights = box_weights = _class_weights(true_labels, positive, outputs.classes.shape[-1])
    counted, has_quality = positive.maximum(background), positive
    if refine:  # its boxes join the first stage's, so that the two share their kernels
        best = (positive + scores).topk(min(len(slots), SLOTS_PER_OBJECT * targets.labels.shape[1]))
        proposals = _take(boxes.detach(), best.indices)
        # Boxes on training images are already accurate, so noise is added before refinement.
        proposals = proposals.addcmul(_sides(proposals), torch.randn_like(proposals), value=JITTER)
        refined, _, quality_logits = refine(proposals)
        assert quality_logits is not None
        boxes, logits = torch.cat([boxes, refined], 1), torch.cat([logits, quality_logits], 1)
        true_boxes = torch.cat([true_boxes, _nearest_objects(proposals, targets)], 1)
        box_weights = torch.cat([weights, weights.gather(1, best.indices)], 1)
        counted = torch.cat([counted, QUALITY_WEIGHT * counted.gather(1, best.indices)], 1)
        has_quality = F.pad(positive, (0, refined.shape[1]), value=1)
    iou, box = _box_loss(boxes, true_boxes)

    quality = iou.detach() * has_quality
    objectness = F.binary_cross_entropy_with_logits(
        logits, quality, counted / count, reduction="sum"
    )
    box = box.flatten().dot(box_weights.flatten())
    classes = _class_loss(outputs.classes.flatten(0, 1), true_labels.flatten(), softmax)
    return torch.stack([box, objectness, classes.dot(weights.flatten())])


def _take(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def _nearest_objects(boxes: Tensor, targets: Targets) -> Tensor:
    """By their corners, which takes far fewer kernels than by IoU."""
    distances = torch.cdist(boxes, targets.boxes, p=1)
    distances.masked_fill_(targets.labels[:, None] < 0, torch.inf)
    return _take(targets.boxes, distances.argmin(2))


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
    return iou, BOX_WEIGHT * (1 - giou + edges)


def _sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1).tile(2)


def _class_weights(labels: Tensor, positive: Tensor, class_count: int) -> Tensor:
    """Weights that sum to 1 over the positive slots, higher for the batch's rare classes."""
    members = labels.view(-1, 1) == torch.arange(class_count, device=labels.device)
    weights = (positive.flatten() @ members.float()).clamp(min=1).rsqrt()[labels] * positive
    return weights / weights.sum().clamp(min=1e-6)

"""From a box for every slot to one for every object."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

from yolo.params import DetectParams

LOWEST_SCORE = 0.001
MAX_CANDIDATES = 5000
VOTING_IOU = 0.6


def suppress(
    boxes: Tensor, scores: Tensor, labels: Tensor, min_score: float, params: DetectParams
) -> tuple[Tensor, Tensor, Tensor]:
    """Class-wise NMS on one image's boxes [N, 4]. The survivors come best first."""
    usable = (scores >= LOWEST_SCORE) & (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
    order = scores.argsort(descending=True, stable=True)
    order = order[usable[order]][: max(MAX_CANDIDATES, params.max_detections)]
    boxes, scores, labels = boxes[order], scores[order], labels[order]

    # Boxes under `min_score` still vote, so that a threshold moves no box.
    top = int((scores >= min_score).sum())
    kept = batched_nms(boxes[:top], scores[:top], labels[:top], params.nms_iou)
    kept = kept.sort().values[: params.max_detections]
    if not params.box_voting:
        return boxes[kept], scores[kept], labels[kept]
    # Several slots see each object, and their mean is better placed than the best of them.
    agreeing = box_iou(boxes[kept], boxes) >= max(VOTING_IOU, params.nms_iou)
    votes = torch.where(agreeing & (labels[kept, None] == labels), scores.square(), 0)
    return votes @ boxes / votes.sum(dim=1, keepdim=True), scores[kept], labels[kept]

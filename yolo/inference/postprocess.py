"""From a row for every slot to one for every object. The ONNX model holds this very code."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import nms

from yolo.params import LOWEST_SCORE, DetectParams

MAX_CANDIDATES = 5000  # of one image
VOTING_IOU = 0.6


def postprocess(rows: Tensor, threshold: float, params: DetectParams) -> Tensor:
    """[B, N, 5 + classes] of centre x, centre y, width, height, objectness and class scores, to
    [D, 8] of image, x1, y1, x2, y2, objectness, class score and class: by image, the best first.
    """
    class_scores, labels = rows[..., 5:].max(dim=-1, keepdim=True)
    centres, sides, objectness = rows[..., :5].split([2, 2, 1], dim=-1)
    scores = (objectness * class_scores * (sides.amin(-1, keepdim=True) > 0))[..., 0]
    boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=-1)
    table = torch.cat([boxes, objectness, class_scores, labels.to(rows.dtype)], dim=-1)
    # Classes are moved apart, so that one pass of NMS serves them all.
    spans = boxes.amax((1, 2), keepdim=True) - boxes.amin((1, 2), keepdim=True) + 1

    # Boxes under the threshold stay to vote, so that a threshold moves no box.
    most = min(int(rows.shape[1]), max(MAX_CANDIDATES, params.max_detections))
    scores, order = scores.topk(most, dim=1)
    needed = (scores >= LOWEST_SCORE).sum(dim=1).max().clamp(min=1)
    scores, order = scores[:, :needed], order[:, :needed]
    table = table.gather(1, order[..., None].expand(-1, -1, 7))

    apart = table[..., :4] + table[..., 6:] * spans
    limits = params.max_detections, params.nms_iou, max(threshold, LOWEST_SCORE)
    images, _, places = _Suppression.apply(apart, scores[:, None], *limits).unbind(1)
    kept = table[images, places]
    boxes = kept[:, :4]
    if params.box_voting:
        boxes = _vote(kept, images, table, scores, max(VOTING_IOU, params.nms_iou))
    return torch.cat([images[:, None].to(rows.dtype), boxes, kept[:, 4:]], dim=1)


def _vote(kept: Tensor, images: Tensor, table: Tensor, scores: Tensor, min_iou: float) -> Tensor:
    """Several slots see each object, and their mean is better placed than the best of them."""
    x1, y1, x2, y2, _, _, label = kept.split(1, dim=1)
    columns = table.unbind(-1)
    corners = left, top, right, bottom = [c.index_select(0, images) for c in columns[:4]]  # [D, K]
    overlap = (x2.minimum(right) - x1.maximum(left)).relu()
    overlap = overlap * (y2.minimum(bottom) - y1.maximum(top)).relu()
    union = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - overlap
    agreeing = (overlap >= min_iou * union) & (columns[6].index_select(0, images) == label)
    votes = (scores * scores * (scores >= LOWEST_SCORE)).index_select(0, images) * agreeing
    # As shifts from the kept box, which stays exactly in place if no other agrees.
    own = x1, y1, x2, y2
    shifts = [(votes * (c - o)).sum(1, keepdim=True) for c, o in zip(corners, own, strict=True)]
    return kept[:, :4] + torch.cat(shifts, dim=1) / votes.sum(1, keepdim=True).clamp(min=1e-12)


class _Suppression(torch.autograd.Function):
    """ONNX's NonMaxSuppression for one class, on boxes [B, K, 4] with falling scores [B, 1, K].

    The result is [D, 3] of image, 0 and place.
    """

    @staticmethod
    def forward(
        _: Any, boxes: Tensor, scores: Tensor, most: int, iou: float, least: float
    ) -> Tensor:
        found = []
        for image, count in enumerate((scores[:, 0] >= least).sum(dim=1).tolist()):
            places = nms(boxes[image, :count], scores[image, 0, :count], iou)[:most]
            found.append(torch.stack([torch.full_like(places, image), 0 * places, places], dim=1))
        return torch.cat(found)

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, *limits: float) -> Any:
        constants = [graph.op("Constant", value_t=torch.tensor([limit])) for limit in limits]
        kept = graph.op("NonMaxSuppression", boxes, scores, *constants)
        return kept.setType(boxes.type().with_dtype(torch.int64).with_sizes([None, 3]))

"""Score threshold, non-maximum suppression and box voting. The ONNX model holds this very code."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import nms

from yolo.config.detect import DEFAULT_NMS_IOU, DEFAULT_THRESHOLD
from yolo.config.fields import MIN_SCORE
from yolo.core.iou import intersection_and_union
from yolo.errors import UserError
from yolo.utils.parallel import map_ahead

VOTING_IOU = 0.6
MIN_THREADED_BOXES = 1000  # boxes of one class in one image


def postprocess(
    rows: Tensor,
    threshold: float = DEFAULT_THRESHOLD,
    nms_iou: float = DEFAULT_NMS_IOU,
    *,
    box_voting: bool = False,
    max_detections: int | None = None,
    max_candidates: int | None = None,
) -> Tensor:
    """Threshold and class-wise NMS, on the device that holds `rows`.

    `rows` is [B, N, 5 + classes] of centre x, centre y, width, height, objectness and the class
    scores. The result is [D, 8] of image, x1, y1, x2, y2, objectness, class score and class: by
    image, the best first. A row has its best class, and the score objectness x class score.
    The two limits are for each image. docs/predicting.md has the rest.
    """
    if not isinstance(rows, Tensor) or rows.ndim != 3 or rows.shape[2] < 6:
        given = list(rows.shape) if isinstance(rows, Tensor) else type(rows).__name__
        raise UserError(f"rows should be a tensor of [images, rows, 5 + classes], not {given}")
    if not (0 <= threshold <= 1 and 0 <= nms_iou <= 1):
        raise UserError(f"threshold and nms_iou should be from 0 to 1: {threshold}, {nms_iou}")
    if any(limit is not None and limit < 1 for limit in (max_detections, max_candidates)):
        raise UserError("max_detections and max_candidates should be 1 or more, or None")
    rows = rows.detach().to(torch.promote_types(rows.dtype, torch.float32))
    if not rows.numel():
        return rows.new_empty(0, 8)

    # Boxes under the threshold stay to vote, so that a threshold moves no box.
    min_score = min(threshold, MIN_SCORE) if box_voting else threshold
    table, scores = _candidates(rows, min_score, max_candidates or int(rows.shape[1]))
    limits = max_detections or int(rows.shape[1]), nms_iou, threshold
    suppress = _suppress_in_onnx if torch.onnx.is_in_onnx_export() else _suppress
    images, indices = suppress(table[..., :4], table[..., 6], scores, *limits)
    kept = table[images, indices]
    boxes = kept[:, :4]
    if box_voting:
        boxes = _vote(kept, images, table, scores, max(VOTING_IOU, nms_iou))
    result = torch.cat([images[:, None].to(rows.dtype), boxes, kept[:, 4:]], dim=1)
    if torch.onnx.is_in_onnx_export():  # without the padding that `_suppress_in_onnx` kept
        return result.index_select(0, (kept[:, 4] * kept[:, 5] >= threshold).nonzero()[:, 0])
    return result


def _candidates(rows: Tensor, min_score: float, limit: int) -> tuple[Tensor, Tensor]:
    """The result's last 7 columns [B, K, 7] and falling scores [B, K], which are -1 for padding."""
    scores = rows[..., 4] * rows[..., 5:].amax(-1)
    usable = (scores >= min_score) & (rows[..., :4].sum(-1).abs() < torch.inf)
    count = (torch.tensor(0) + rows.shape[1]).clamp(max=limit)  # a trace would fix min()'s result
    scores, order = scores.where(usable, -1.0).topk(count, dim=1)  # type: ignore[arg-type]
    needed = (scores >= min_score).sum(dim=1).max().clamp(min=1)
    scores, order = scores[:, :needed], order[:, :needed]

    # Finding which class is best costs several times as much as finding its score.
    firsts = torch.arange(rows.shape[0], device=rows.device)[:, None] * rows.shape[1]
    rows = _pick(rows, (order + firsts).flatten()).view(-1, order.shape[1], int(rows.shape[2]))
    class_scores, labels = rows[..., 5:].max(dim=-1, keepdim=True)
    centres, sides, objectness = rows[..., :5].split([2, 2, 1], dim=-1)
    columns = [centres - sides / 2, centres + sides / 2, objectness, class_scores]
    table = torch.cat([*columns, labels.to(rows.dtype)], dim=-1)
    return table.where(scores[..., None] >= min_score, 0.0), scores


def _pick(values: Tensor, indices: Tensor) -> Tensor:
    """From [B, K, ...] laid end to end. Several times as fast as indexing."""
    return values.flatten(0, 1).index_select(0, indices)


def _suppress(
    boxes: Tensor, labels: Tensor, scores: Tensor, limit: int, iou: float, min_score: float
) -> tuple[Tensor, Tensor]:
    """The image and index of each box [B, K, 4] that stays."""
    groups = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(labels)
    if boxes.is_cuda:  # each call waits for the device, which would rather compare more pairs
        boxes = _offset_by_class(boxes.double(), labels)
    else:
        groups = groups + labels.long() * len(boxes)
    indices = (scores >= min_score).flatten().nonzero()[:, 0]
    groups, order = _pick(groups, indices).sort(stable=True)
    indices, counts = indices[order], groups.unique_consecutive(return_counts=True)[1].tolist()

    def survivors(part: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        own_indices, own_boxes, own_ranks = part
        return own_indices.index_select(0, nms(own_boxes, own_ranks, iou))

    ranks = -(indices % boxes.shape[1]).to(boxes.dtype)  # unlike scores, they have no ties
    parts = zip(*(t.split(counts) for t in (indices, _pick(boxes, indices), ranks)), strict=True)
    threaded = not boxes.is_cuda and max(counts, default=0) >= MIN_THREADED_BOXES
    workers = torch.get_num_threads()
    found = map_ahead(survivors, parts, workers) if threaded else map(survivors, parts)

    stays = torch.zeros_like(scores, dtype=torch.bool, memory_format=torch.contiguous_format)
    stays.view(-1)[torch.cat([indices[:0], *found])] = True
    images, indices = (stays & (stays.cumsum(1) <= limit)).nonzero().unbind(1)
    return images, indices


def _offset_by_class(boxes: Tensor, labels: Tensor) -> Tensor:
    """Each class in a place of its own, so that one pass of NMS serves them all."""
    spans = boxes.amax((1, 2), keepdim=True) - boxes.amin((1, 2), keepdim=True) + 1
    return boxes + labels[..., None] * spans


def _suppress_in_onnx(
    boxes: Tensor, labels: Tensor, scores: Tensor, limit: int, iou: float, min_score: float
) -> tuple[Tensor, Tensor]:
    """Each image's first box always stays, since OpenCV cannot compute with an empty tensor."""
    scores = torch.cat([scores[:, :1].clamp(min=1), scores[:, 1:]], dim=1)
    kept = _NonMaxSuppression.apply(
        _offset_by_class(boxes, labels), scores[:, None], limit, iou, min_score
    )
    return kept[:, 0], kept[:, 2]


class _NonMaxSuppression(torch.autograd.Function):
    """ONNX's operator for one class, whose result is [D, 3] of image, 0 and index."""

    @staticmethod
    def forward(_: Any, boxes: Tensor, *__: object) -> Tensor:
        """The tracer needs only something of the result's kind."""
        return boxes.new_zeros(2, 3, dtype=torch.long)

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, *limits: float) -> Any:
        constants = [graph.op("Constant", value_t=torch.tensor([limit])) for limit in limits]
        kept = graph.op("NonMaxSuppression", boxes, scores, *constants)
        return kept.setType(boxes.type().with_dtype(torch.int64).with_sizes([None, 3]))


def _vote(kept: Tensor, images: Tensor, table: Tensor, scores: Tensor, min_iou: float) -> Tensor:
    """Box voting: the mean of an object's boxes is better placed than the best of them."""
    *own, _, _, label = kept.split(1, dim=1)
    columns = table.unbind(-1)
    corners = [column.index_select(0, images) for column in columns[:4]]  # [D, K]
    overlap, union = intersection_and_union(own, corners)
    agreeing = (overlap >= min_iou * union) & (columns[6].index_select(0, images) == label)
    votes = (scores * scores * (scores >= MIN_SCORE)).index_select(0, images) * agreeing
    # As shifts from the kept box, which stays exactly in place if no other agrees.
    shifts = [(votes * (c - o)).sum(1, keepdim=True) for c, o in zip(corners, own, strict=True)]
    return kept[:, :4] + torch.cat(shifts, dim=1) / votes.sum(1, keepdim=True).clamp(min=1e-12)

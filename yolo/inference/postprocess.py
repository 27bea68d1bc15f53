"""From a row for every slot to one for every object. The ONNX model holds this very code."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import nms

from yolo.errors import UserError
from yolo.params import MIN_SCORE
from yolo.utils.parallel import map_ahead

VOTING_IOU = 0.6
WORTH_THREADS = 1000  # boxes of one class in one image


def postprocess(
    rows: Tensor,
    threshold: float = 0.25,
    nms_iou: float = 0.4,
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
    least = min(threshold, MIN_SCORE) if box_voting else threshold
    table, scores = _candidates(rows, least, max_candidates or int(rows.shape[1]))
    limits = max_detections or int(rows.shape[1]), nms_iou, threshold
    suppress = _suppress_in_onnx if torch.onnx.is_in_onnx_export() else _suppress
    images, places = suppress(table[..., :4], table[..., 6], scores, *limits)
    kept = table[images, places]
    boxes = kept[:, :4]
    if box_voting:
        boxes = _vote(kept, images, table, scores, max(VOTING_IOU, nms_iou))
    return torch.cat([images[:, None].to(rows.dtype), boxes, kept[:, 4:]], dim=1)


def _candidates(rows: Tensor, least: float, most: int) -> tuple[Tensor, Tensor]:
    """The result's last 7 columns [B, K, 7] and falling scores [B, K], which are -1 for padding."""
    scores = rows[..., 4] * rows[..., 5:].amax(-1)
    usable = (scores >= least) & (rows[..., :4].sum(-1).abs() < torch.inf)
    scores, order = scores.where(usable, -1.0).topk(min(int(rows.shape[1]), most), dim=1)
    needed = (scores >= least).sum(dim=1).max().clamp(min=1)
    scores, order = scores[:, :needed], order[:, :needed]

    # Finding which class is best costs several times as much as finding its score.
    firsts = torch.arange(rows.shape[0], device=rows.device)[:, None] * int(rows.shape[1])
    rows = _pick(rows, (order + firsts).flatten()).view(-1, order.shape[1], int(rows.shape[2]))
    class_scores, labels = rows[..., 5:].max(dim=-1, keepdim=True)
    centres, sides, objectness = rows[..., :5].split([2, 2, 1], dim=-1)
    columns = [centres - sides / 2, centres + sides / 2, objectness, class_scores]
    table = torch.cat([*columns, labels.to(rows.dtype)], dim=-1)
    return table.where(scores[..., None] >= least, 0.0), scores


def _pick(values: Tensor, places: Tensor) -> Tensor:
    """From [B, K, ...] laid end to end. Several times as fast as indexing."""
    return values.flatten(0, 1).index_select(0, places)


def _suppress(
    boxes: Tensor, labels: Tensor, scores: Tensor, most: int, iou: float, least: float
) -> tuple[Tensor, Tensor]:
    """The image and place of each box [B, K, 4] that stays."""
    groups = torch.arange(len(boxes), device=boxes.device)[:, None].expand_as(labels)
    if boxes.is_cuda:  # each call waits for the device, which would rather compare more pairs
        boxes = _apart(boxes.double(), labels)
    else:
        groups = groups + labels.long() * len(boxes)
    places = (scores >= least).flatten().nonzero()[:, 0]
    groups, order = _pick(groups, places).sort(stable=True)
    places, counts = places[order], groups.unique_consecutive(return_counts=True)[1].tolist()

    def survivors(part: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        own_places, own_boxes, own_ranks = part
        return own_places.index_select(0, nms(own_boxes, own_ranks, iou))

    ranks = -(places % boxes.shape[1]).to(boxes.dtype)  # unlike scores, they have no ties
    parts = zip(*(t.split(counts) for t in (places, _pick(boxes, places), ranks)), strict=True)
    threaded = not boxes.is_cuda and max(counts, default=0) >= WORTH_THREADS
    workers = torch.get_num_threads()
    found = map_ahead(survivors, parts, workers) if threaded else map(survivors, parts)

    stays = torch.zeros_like(scores, dtype=torch.bool, memory_format=torch.contiguous_format)
    stays.view(-1)[torch.cat([places[:0], *found])] = True
    images, places = (stays & (stays.cumsum(1) <= most)).nonzero().unbind(1)
    return images, places


def _apart(boxes: Tensor, labels: Tensor) -> Tensor:
    """Each class in a place of its own, so that one pass of NMS serves them all."""
    spans = boxes.amax((1, 2), keepdim=True) - boxes.amin((1, 2), keepdim=True) + 1
    return boxes + labels[..., None] * spans


def _suppress_in_onnx(
    boxes: Tensor, labels: Tensor, scores: Tensor, most: int, iou: float, least: float
) -> tuple[Tensor, Tensor]:
    kept = _NonMaxSuppression.apply(_apart(boxes, labels), scores[:, None], most, iou, least)
    return kept[:, 0], kept[:, 2]


class _NonMaxSuppression(torch.autograd.Function):
    """ONNX's operator for one class, whose result is [D, 3] of image, 0 and place."""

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
    """Several slots see each object, and their mean is better placed than the best of them."""
    x1, y1, x2, y2, _, _, label = kept.split(1, dim=1)
    columns = table.unbind(-1)
    corners = left, top, right, bottom = [c.index_select(0, images) for c in columns[:4]]  # [D, K]
    overlap = (x2.minimum(right) - x1.maximum(left)).relu()
    overlap = overlap * (y2.minimum(bottom) - y1.maximum(top)).relu()
    union = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - overlap
    agreeing = (overlap >= min_iou * union) & (columns[6].index_select(0, images) == label)
    votes = (scores * scores * (scores >= MIN_SCORE)).index_select(0, images) * agreeing
    # As shifts from the kept box, which stays exactly in place if no other agrees.
    own = x1, y1, x2, y2
    shifts = [(votes * (c - o)).sum(1, keepdim=True) for c, o in zip(corners, own, strict=True)]
    return kept[:, :4] + torch.cat(shifts, dim=1) / votes.sum(1, keepdim=True).clamp(min=1e-12)

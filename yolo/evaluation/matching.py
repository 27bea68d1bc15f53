"""The one routine that pairs detections with true boxes. Every metric is built on it."""

from collections.abc import Sequence

import numpy as np

from yolo.boxes import Array, Detections, Truth, sizes

UNMATCHED, IGNORED = -1, -2


def match(
    detections: Detections, truth: Truth, min_ious: Sequence[float], any_class: bool = False
) -> Array:
    """[len(min_ious), D]: each detection's row in `truth`, UNMATCHED, or IGNORED if on a crowd.

    COCO's rule: from the best score down, a detection takes the free object of its class that it
    overlaps most. Dropping low scores therefore never changes how the others match.
    """
    pairs = candidates(detections, truth, min(min_ious), any_class)
    matches = np.empty((len(min_ious), len(detections)), dtype=np.int64)
    crowds = truth.crowds.tolist()
    for level, min_iou in enumerate(min_ious):
        found, taken = [UNMATCHED] * len(detections), set()
        for detection, true, iou in pairs:
            if iou >= min_iou and found[detection] == UNMATCHED and true not in taken:
                if crowds[true]:
                    found[detection] = IGNORED
                else:
                    found[detection] = true
                    taken.add(true)
        matches[level] = found
    return matches


def candidates(
    detections: Detections, truth: Truth, min_iou: float, any_class: bool
) -> list[tuple[int, int, float]]:
    """(detection, true box, IoU) for the pairs that could match, in the order to try them."""
    image_count = int(truth.images.max(initial=-1)) + 1
    detection_starts, truth_starts = detections.starts(image_count), truth.starts(image_count)
    pairs: list[tuple[int, int, float]] = []
    for image in np.intersect1d(detections.images, truth.images):
        own, true = slice(*detection_starts[image:][:2]), slice(*truth_starts[image:][:2])
        ious = _overlaps(detections.boxes[own], truth.boxes[true], truth.crowds[true])
        allowed = any_class | (detections.labels[own, None] == truth.labels[true])
        rows, columns = np.nonzero(allowed & (ious >= min_iou))
        values, rows, columns = ious[rows, columns], rows + own.start, columns + true.start
        # Objects before crowds, then by IoU; the later of equals wins, as in pycocotools.
        order = np.lexsort((-columns, -values, truth.crowds[columns], rows))
        pairs += zip(*(part[order].tolist() for part in (rows, columns, values)), strict=True)
    return pairs


def _overlaps(boxes: Array, true_boxes: Array, crowds: Array) -> Array:
    """[D, T] of IoU; against a crowd, the share of the detection that lies inside it."""
    low = np.maximum(boxes[:, None, :2], true_boxes[:, :2])
    high = np.minimum(boxes[:, None, 2:], true_boxes[:, 2:])
    shared = (high - low).clip(min=0).prod(axis=2)
    own = sizes(boxes).prod(axis=1)[:, None]
    whole = np.where(crowds, own, own + sizes(true_boxes).prod(axis=1) - shared)
    return np.divide(shared, whole, out=np.zeros_like(shared), where=whole > 0)

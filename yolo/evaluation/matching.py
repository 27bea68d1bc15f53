"""The one routine that pairs detections with true boxes. Every metric is built on it."""

from collections.abc import Sequence

import numpy as np

from yolo.core.boxes import Array, Detections, Truth
from yolo.core.iou import area, intersection_and_union

UNMATCHED, IGNORED = -1, -2


def match(
    detections: Detections, truth: Truth, min_ious: Sequence[float], any_class: bool = False
) -> Array:
    """[len(min_ious), D]: each detection's index in `truth`, UNMATCHED, or IGNORED.

    COCO's rule: from the best score down, a detection takes the free object of its class that it
    overlaps most, and failing that is ignored if it lies on an ignore region of its class.
    Dropping low scores therefore never changes how the others match.
    """
    pairs = candidates(detections, truth, min(min_ious), any_class)
    matches = np.empty((len(min_ious), len(detections)), dtype=np.int64)
    crowds = truth.crowds.tolist()
    for level, min_iou in enumerate(min_ious):
        matched, taken = [UNMATCHED] * len(detections), set()
        for detection, target, iou in pairs:
            if iou >= min_iou and matched[detection] == UNMATCHED and target not in taken:
                if crowds[target]:
                    matched[detection] = IGNORED
                else:
                    matched[detection] = target
                    taken.add(target)
        matches[level] = matched
    return matches


def candidates(
    detections: Detections, truth: Truth, min_iou: float, any_class: bool
) -> list[tuple[int, int, float]]:
    """(detection, true box, IoU) for the pairs that could match, in the order to try them."""
    image_count = int(truth.images.max(initial=-1)) + 1
    detection_starts, truth_starts = detections.starts(image_count), truth.starts(image_count)
    pairs: list[tuple[int, int, float]] = []
    for image in np.intersect1d(detections.images, truth.images):
        detected, true = slice(*detection_starts[image:][:2]), slice(*truth_starts[image:][:2])
        overlaps = _overlaps(detections.boxes[detected], truth.boxes[true], truth.crowds[true])
        allowed = any_class | (detections.labels[detected, None] == truth.labels[true])
        rows, columns = np.nonzero(allowed & (overlaps >= min_iou))
        ious, indices = overlaps[rows, columns], rows + detected.start
        targets = columns + true.start
        # Objects before ignore regions, then by IoU; the later of equals wins, as in pycocotools.
        order = np.lexsort((-targets, -ious, truth.crowds[targets], indices))
        pairs += zip(*(part[order].tolist() for part in (indices, targets, ious)), strict=True)
    return pairs


def _overlaps(boxes: Array, true_boxes: Array, crowds: Array) -> Array:
    """[D, T] of IoU; against an ignore region, the share of the detection that lies inside it."""
    corners = list(boxes.T[..., None])
    intersection, union = intersection_and_union(corners, list(true_boxes.T))
    union = np.where(crowds, area(corners), union)
    return np.divide(intersection, union, out=np.zeros_like(intersection), where=union > 0)

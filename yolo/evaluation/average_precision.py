"""COCO's average precision."""

import numpy as np

from yolo.boxes import Array, Detections
from yolo.evaluation.matching import IGNORED

IOUS = np.linspace(0.5, 0.95, 10).tolist()
RECALLS = np.linspace(0, 1, 101)
MOST_PER_IMAGE = 100  # of one class


def ranked(detections: Detections, label: int) -> Array:
    """The rows that count for one class, the best first."""
    rows = np.flatnonzero(detections.labels == label)
    images = detections.images[rows]
    rows = rows[np.arange(len(rows)) - np.searchsorted(images, images) < MOST_PER_IMAGE]
    return rows[np.argsort(-detections.scores[rows], kind="stable")]


def precision_curves(detections: Detections, matches: Array, label: int, objects: int) -> Array:
    """[IOUS, RECALLS]: the best precision of one class at each recall or beyond."""
    curves = []
    for found in matches[:, ranked(detections, label)]:
        hits = np.cumsum(found[found != IGNORED] >= 0)
        precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)
        best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
        curves.append(best_from_here[np.searchsorted(hits / objects, RECALLS)])
    return np.array(curves)

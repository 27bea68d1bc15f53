"""COCO's average precision."""

from collections.abc import Iterable

import numpy as np

from yolo.core.boxes import Array, Detections, Truth
from yolo.evaluation.matching import IGNORED, match

IOUS = np.linspace(0.5, 0.95, 10).tolist()
RECALLS = np.linspace(0, 1, 101)
COCO_MAX_DETECTIONS = 100  # for each image and class


def mean_average_precision(detections: Detections, truth: Truth) -> tuple[float, float]:
    """(map, map50), as `evaluate` gives them. Both are NaN if `truth` holds no object."""
    curves = precision_curves(detections, truth, match(detections, truth, IOUS))
    return mean_precision(curves.values()) if curves else (np.nan, np.nan)


def mean_precision(curves: Iterable[Array]) -> tuple[float, float]:
    """AP and AP50, averaged over the classes whose `precision_curves` these are."""
    by_iou = np.mean(list(curves), axis=(0, 2))
    return float(by_iou.mean()), float(by_iou[0])


def precision_curves(detections: Detections, truth: Truth, matches: Array) -> dict[int, Array]:
    """[IOUS, RECALLS] for each class with an object: the best precision at a recall or beyond."""
    objects = np.bincount(truth.objects.labels)
    return {
        label: np.array([_curve(at_iou, objects[label]) for at_iou in matches[:, ranking]])
        for label, ranking in rankings(detections, truth).items()
    }


def rankings(detections: Detections, truth: Truth) -> dict[int, Array]:
    """For each class with an object, the indices of the detections that count, the best first."""
    limit, by_class = max_detections(truth), {}
    for label in np.unique(truth.objects.labels).tolist():
        indices = np.flatnonzero(detections.labels == label)
        if limit is not None:
            images = detections.images[indices]
            indices = indices[np.arange(len(indices)) - np.searchsorted(images, images) < limit]
        by_class[label] = indices[np.argsort(-detections.scores[indices], kind="stable")]
    return by_class


def max_detections(truth: Truth) -> int | None:
    """COCO's `maxDets`, or no limit where the true boxes themselves would be over it."""
    _, counts = np.unique([truth.images, truth.labels], axis=1, return_counts=True)
    return COCO_MAX_DETECTIONS if counts.max(initial=0) <= COCO_MAX_DETECTIONS else None


def precision_envelope(weights: Array, seen: Array, matches: Array) -> tuple[Array, Array]:
    """At each hit of one class: the hits so far, and the best precision from there on.

    `matches` is of its ranked detections, and `weights` [draws, D] is how often each counts.
    `seen` is their cumulative sum, which serves every IoU threshold.
    """
    hit_ranks, ignored_ranks = np.flatnonzero(matches >= 0), np.flatnonzero(matches == IGNORED)
    hits = weights[:, hit_ranks].cumsum(axis=1)
    ignored = np.pad(weights[:, ignored_ranks].cumsum(axis=1), [(0, 0), (1, 0)])
    counted = seen[:, hit_ranks] - ignored[:, np.searchsorted(ignored_ranks, hit_ranks)]
    return hits, np.maximum.accumulate((hits / counted.clip(min=1))[:, ::-1], 1)[:, ::-1]


def _curve(matches: Array, objects: int) -> Array:
    ones = np.ones((1, len(matches)))
    (hits,), (envelope,) = precision_envelope(ones, ones.cumsum(axis=1), matches)
    return np.append(envelope, 0)[np.searchsorted(hits / objects, RECALLS)]

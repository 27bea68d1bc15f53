"""The metrics of splits that are drawn again from this one's images, with replacement.

A draw is a row of weights: how many times it holds each image. Matching is done once.
"""

from collections.abc import Callable, Iterator

import numpy as np

from yolo.boxes import Array, Detections, Truth
from yolo.evaluation.average_precision import RECALLS, rankings
from yolo.evaluation.matching import IGNORED
from yolo.evaluation.rates import Counts

CONFIDENCE, Z = 0.95, 1.959964
MOST_DRAWS, FEWEST_DRAWS, CHUNK = 1000, 200, 50
WORK = 500_000  # objects x draws; a large split takes fewer draws, for its narrow interval

Measure = Callable[[Array], dict[str, Array]]


def draw(measure: Measure, images: int, objects: int) -> dict[str, Array]:
    """Each metric's value in every draw. The draws are the same on every run."""
    results = [measure(weights) for weights in _weights(images, objects)]
    return {name: np.concatenate([part[name] for part in results]) for name in results[0]}


def interval(values: Array) -> tuple[float, float]:
    """Draws that hold no object say nothing, and are left out."""
    low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """For a share of images. Draws would give it no width where all are right or all wrong."""
    pull = Z**2 / count
    half = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return max(0.0, low), min(1.0, high)


class WeightedMetrics:
    """Called with weights [draws, images], it gives each metric [draws]."""

    def __init__(
        self, counts: Counts, detections: Detections, truth: Truth, all_matches: Array
    ) -> None:
        by_class = rankings(detections, truth)
        self._objects = counts.objects[:, list(by_class)].astype(np.float32)
        totals = (part.sum(axis=1) for part in (counts.hits, counts.detections, counts.objects))
        columns = [np.ones(len(counts.objects)), counts.labelled, counts.localized, *totals]
        self._by_image = np.column_stack(columns)
        self._classes = []
        for rows in by_class.values():
            # What follows the last hit cannot raise the precision at any recall.
            rows = rows[
                : np.flatnonzero((all_matches[:, rows] >= 0).any(axis=0)).max(initial=0) + 1
            ]
            self._classes.append((detections.images[rows], all_matches[:, rows]))

    def __call__(self, weights: Array) -> dict[str, Array]:
        images, labelled, localized, hits, found, objects = (weights @ self._by_image).T
        by_class = (weights @ self._objects).T.astype(float)
        sums = sum(
            _average_precisions(weights[:, own], matches, count)
            for (own, matches), count in zip(self._classes, by_class, strict=True)
        )
        with np.errstate(invalid="ignore"):
            by_iou = sums / (by_class > 0).sum(axis=0)
            return {
                "detection_rate": labelled / images,
                "localized_rate": localized / images,
                "precision": hits / found.clip(min=1),
                "recall": hits / objects,
                "map": by_iou.mean(axis=0),
                "map50": by_iou[0],
            }


def _average_precisions(weights: Array, matches: Array, objects: Array) -> Array:
    """[IOUS, draws] for one class, from the weights [draws, D] of its ranked detections."""
    seen, results = weights.cumsum(axis=1), []
    for found in matches:
        places, ignored = np.flatnonzero(found >= 0), np.flatnonzero(found == IGNORED)
        hits = weights[:, places].cumsum(axis=1)
        passed_over = np.pad(weights[:, ignored].cumsum(axis=1), [(0, 0), (1, 0)])
        counted = seen[:, places] - passed_over[:, np.searchsorted(ignored, places)]
        best_from_here = np.maximum.accumulate((hits / counted.clip(min=1))[:, ::-1], 1)[:, ::-1]
        # Each hit answers for the recall levels that it is the first to reach.
        reached = np.searchsorted(RECALLS, hits / objects.clip(min=1)[:, None], side="right")
        results.append((best_from_here * np.diff(reached, prepend=0)).sum(axis=1) / len(RECALLS))
    return np.array(results)


def _weights(images: int, objects: int) -> Iterator[Array]:
    chance = np.random.default_rng(0)
    for _ in range(int(np.clip(WORK / objects, FEWEST_DRAWS, MOST_DRAWS)) // CHUNK):
        picks = chance.integers(images, size=(CHUNK, images))
        yield np.stack([np.bincount(row, minlength=images) for row in picks]).astype(np.float32)

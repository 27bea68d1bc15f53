"""Confidence intervals, from resampling the split's images with replacement.

A draw is a vector of weights: how many times it holds each image. Matching is done once.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from yolo.core.boxes import Array, Detections, Truth
from yolo.evaluation.average_precision import IOUS, RECALLS, precision_envelope, rankings
from yolo.evaluation.rates import Counts
from yolo.evaluation.results import METRICS

CONFIDENCE, Z = 0.95, 1.959964
MAX_DRAWS, MIN_DRAWS, BATCH_SIZE = 1000, 200, 50
BUDGET = 500_000  # objects x draws; a large split takes fewer draws, for its narrow interval

Key = TypeVar("Key")


def resample(
    measure: Callable[[Array], dict[Key, Array]], images: int, objects: int
) -> dict[Key, Array]:
    """Each metric's value in every draw. The draws are the same on every run."""
    batches = [measure(weights) for weights in _weights(images, objects)]
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def interval(values: Array) -> tuple[float, float] | None:
    """Draws where the metric is undefined are left out; None if all are."""
    if np.isnan(values).all():
        return None
    low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """For a share of images. Draws would give it no width where all are right or all wrong."""
    shrinkage = Z**2 / count
    margin = (shrinkage * share * (1 - share) + shrinkage**2 / 4) ** 0.5
    low, high = ((share + shrinkage / 2 + side) / (1 + shrinkage) for side in (-margin, margin))
    return max(0.0, low), min(1.0, high)


class WeightedMetrics:
    """Called with weights [draws, images], it gives each metric [draws], NaN if undefined."""

    def __init__(
        self, counts: Counts, detections: Detections, truth: Truth, all_matches: Array
    ) -> None:
        by_class = rankings(detections, truth)
        self._ratios = counts.ratios()
        self._objects = counts.objects[:, list(by_class)].astype(np.float32)
        self._classes = {}
        for label, ranking in by_class.items():
            # What follows the last hit cannot raise the precision at any recall.
            last_hit = np.flatnonzero((all_matches[:, ranking] >= 0).any(axis=0)).max(initial=0)
            needed = ranking[: last_hit + 1]
            self._classes[label] = detections.images[needed], all_matches[:, needed]

    def __call__(self, weights: Array) -> dict[str, Array]:
        return self.with_classes(weights)[0]

    def with_classes(self, weights: Array) -> tuple[dict[str, Array], dict[int, Array]]:
        """And the AP [draws] of each label that has an object."""
        objects = (weights @ self._objects).T.astype(float)
        sums, by_class = np.zeros((len(IOUS), len(weights))), {}
        for (label, (images, matches)), count in zip(self._classes.items(), objects, strict=True):
            precisions = _average_precisions(weights[:, images], matches, count)
            sums += precisions
            by_class[label] = np.where(count > 0, precisions.mean(axis=0), np.nan)
        with np.errstate(invalid="ignore"):
            by_iou = sums / (objects > 0).sum(axis=0)
        values = {name: ratio.weighted(weights)[:, 0] for name, ratio in self._ratios.items()}
        values |= {"map": by_iou.mean(axis=0), "map50": by_iou[0]}
        return {name: values[name] for name in METRICS}, by_class


def _average_precisions(weights: Array, matches: Array, objects: Array) -> Array:
    """[IOUS, draws] for one class, from the weights [draws, D] of its ranked detections."""
    seen, results = weights.cumsum(axis=1), []
    for at_iou in matches:
        hits, envelope = precision_envelope(weights, seen, at_iou)
        # Each hit answers for the recall levels that it is the first to reach.
        reached = np.searchsorted(RECALLS, hits / objects.clip(min=1)[:, None], side="right")
        results.append((envelope * np.diff(reached, prepend=0)).sum(axis=1) / len(RECALLS))
    return np.array(results)


def _weights(images: int, objects: int) -> Iterator[Array]:
    generator = np.random.default_rng(0)
    for _ in range(int(np.clip(BUDGET / max(objects, 1), MIN_DRAWS, MAX_DRAWS)) // BATCH_SIZE):
        draws = generator.integers(images, size=(BATCH_SIZE, images))
        yield np.stack([np.bincount(draw, minlength=images) for draw in draws]).astype(np.float32)

"""Whether two runs differ by more than the luck of the validation images."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from yolo.core.boxes import Array, Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, interval, resample
from yolo.evaluation.matching import match
from yolo.evaluation.rates import MIN_IOU, count

BOX_TOLERANCE = 1e-4  # of the image's side; boxes are stored rounded

Key = tuple[str, str | None]  # a metric, and its class or None for all classes


class Scored(NamedTuple):
    manifest: Manifest
    detections: Detections
    threshold: float


class Change(NamedTuple):
    """None where a run has nothing to measure the metric on."""

    before: float | None
    after: float | None
    interval: tuple[float, float] | None  # of after - before


class Comparison(NamedTuple):
    metrics: dict[str, Change]
    count_errors: dict[str, Change]  # of each class that both runs have


def compare(first: Scored, second: Scored, shared_only: bool = False) -> Comparison:
    """One draw of images serves both runs, so the luck of an image that they share cancels."""
    runs = first, second
    names = first.manifest.source_names, second.manifest.source_names
    pool = np.intersect1d(*names) if shared_only else np.union1d(*names)
    measures = [_measure(run, pool) for run in runs]
    before, after = (measure(np.ones((1, len(pool)))) for measure in measures)
    keys = [key for key in before if key in after]

    def differences(weights: Array) -> dict[Key, Array]:
        old, new = (measure(weights) for measure in measures)
        return {key: new[key] - old[key] for key in keys}

    draws = resample(differences, len(pool), max(len(run.manifest.truth.objects) for run in runs))
    changes = {
        key: Change(_value(before[key]), _value(after[key]), interval(draws[key])) for key in keys
    }
    return Comparison(
        {metric: change for (metric, name), change in changes.items() if name is None},
        {name: change for (_, name), change in changes.items() if name is not None},
    )


def shared_images(first: Manifest, second: Manifest) -> int:
    return len(set(first.source_names) & set(second.source_names))


def data_differences(first: Manifest, second: Manifest) -> list[str]:
    """The image size is the model's business, and so is the order of the classes."""
    differences = []
    if set(first.classes) != set(second.classes):
        differences.append("the classes differ")
    if first.source_names != second.source_names:
        shared = shared_images(first, second)
        differences.append(f"{len(first.files)} and {len(second.files)} images, {shared} shared")
    if differences:
        return differences
    for kind, ignored in (("true boxes", False), ("ignore regions", True)):
        one, other = _boxes(first, ignored), _boxes(second, ignored)
        if one.shape != other.shape or not np.allclose(one, other, rtol=0, atol=BOX_TOLERANCE):
            differences.append(f"the {kind} differ")
    return differences


def _boxes(manifest: Manifest, ignored: bool) -> Array:
    truth = manifest.truth[manifest.truth.crowds == ignored]
    by_name = np.argsort(np.argsort(manifest.classes))
    fractions = truth.boxes / np.tile(manifest.sizes, 2)[truth.images]
    return np.column_stack([truth.images, by_name[truth.labels], fractions])


def _measure(run: Scored, pool: Array) -> Callable[[Array], dict[Key, Array]]:
    """A function of weights [draws, pool]. The run's images outside the pool weigh nothing."""
    manifest, detections, threshold = run
    all_matches = match(detections, manifest.truth, IOUS)
    counts = count(manifest, detections, all_matches[IOUS.index(MIN_IOU)], threshold)
    metrics = WeightedMetrics(counts, detections, manifest.truth, all_matches)
    count_errors = counts.ratios(by_class=True)["count_error"]
    in_pool = np.isin(manifest.source_names, pool)
    indices = np.where(in_pool, np.searchsorted(pool, manifest.source_names), 0)

    def measure(pool_weights: Array) -> dict[Key, Array]:
        weights = pool_weights[:, indices] * in_pool
        values: dict[Key, Array] = {(key, None): value for key, value in metrics(weights).items()}
        by_class = zip(manifest.classes, count_errors.weighted(weights).T, strict=True)
        return values | {("count_error", name): errors for name, errors in by_class}

    return measure


def _value(single_draw: Array) -> float | None:
    return None if np.isnan(single_draw[0]) else float(single_draw[0])

"""Whether two runs differ by more than the luck of the validation images."""

from typing import NamedTuple

import numpy as np

from yolo.boxes import Array, Detections
from yolo.data.manifest import Manifest
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, draw, interval
from yolo.evaluation.matching import match
from yolo.evaluation.rates import MIN_IOU, count

SAME_PLACE = 1e-4  # of the image's side; boxes are stored rounded


class Scored(NamedTuple):
    manifest: Manifest
    detections: Detections
    threshold: float


class Change(NamedTuple):
    before: float
    after: float
    low: float  # the interval of after - before
    high: float


def compare(first: Scored, second: Scored) -> dict[str, Change]:
    """One draw of images serves both runs, so the luck of an image that they share cancels."""
    runs = first, second
    names, places = np.unique(
        [name for run in runs for name in run.manifest.source_names], return_inverse=True
    )
    own_images = np.split(places, [len(first.manifest.files)])
    measures = [_measure(run) for run in runs]

    def both(weights: Array) -> list[dict[str, Array]]:
        return [m(weights[:, own]) for m, own in zip(measures, own_images, strict=True)]

    def changes(weights: Array) -> dict[str, Array]:
        before, after = both(weights)
        return {name: after[name] - before[name] for name in before}

    before, after = both(np.ones((1, len(names))))
    drawn = draw(changes, len(names), max(len(run.manifest.truth) for run in runs))
    return {name: Change(before[name][0], after[name][0], *interval(drawn[name])) for name in drawn}


def data_differences(first: Manifest, second: Manifest) -> list[str]:
    """The image size is the model's business, and so is the order of the classes."""
    differences = []
    if set(first.classes) != set(second.classes):
        differences.append("the classes differ")
    if first.source_names != second.source_names:
        shared = len(set(first.source_names) & set(second.source_names))
        differences.append(f"{len(first.files)} and {len(second.files)} images, {shared} shared")
    if not differences:
        one, other = _boxes(first), _boxes(second)
        if one.shape != other.shape or not np.allclose(one, other, rtol=0, atol=SAME_PLACE):
            differences.append("the true boxes differ")
    return differences


def _boxes(manifest: Manifest) -> Array:
    truth, by_name = manifest.truth, np.argsort(np.argsort(manifest.classes))
    columns = truth.images, by_name[truth.labels], truth.crowds, truth.boxes / manifest.image_size
    return np.column_stack(columns)


def _measure(run: Scored) -> WeightedMetrics:
    manifest, detections, threshold = run
    all_matches = match(detections, manifest.truth, IOUS)
    counts = count(manifest, detections, all_matches[IOUS.index(MIN_IOU)], threshold)
    return WeightedMetrics(counts, detections, manifest.truth, all_matches)

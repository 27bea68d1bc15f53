"""Whether two runs differ by more than the luck of the validation images.

They are judged on the pictures that both scored, and on the classes that both had labelled there.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from yolo.core.boxes import Array, BoxTable, Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, interval, resample
from yolo.evaluation.matching import match
from yolo.evaluation.rates import MIN_IOU, count
from yolo.utils.text import name_key

BOX_TOLERANCE = 1e-4  # of the image's side; boxes are stored rounded

Key = tuple[str, int | None]  # a metric, and a label or None for all classes
Table = TypeVar("Table", bound=BoxTable)


class Scored(NamedTuple):
    manifest: Manifest
    detections: Detections
    threshold: float | dict[str, float]


class Change(NamedTuple):
    """None where a run has nothing to measure the metric on."""

    before: float | None
    after: float | None
    interval: tuple[float, float] | None  # of after - before


class ClassChange(NamedTuple):
    labels: tuple[int, int]  # in each run
    images: int  # the shared ones that hold it
    map: Change
    count_error: Change


class Comparison(NamedTuple):
    images: int  # that the two share
    metrics: dict[str, Change]  # empty if they share no image or no class
    classes: list[ClassChange]
    differences: list[str]  # of the labels on the shared images


def compare(first: Scored, second: Scored) -> Comparison:
    """One draw of images serves both runs, so the luck of an image cancels."""
    images = shared_images(first.manifest, second.manifest)
    labels = shared_classes(first.manifest, second.manifest)
    unlabelled = first.manifest.unlabelled[np.ix_(images[0], labels[0])]
    unlabelled |= second.manifest.unlabelled[np.ix_(images[1], labels[1])]
    if not unlabelled.size:
        return Comparison(len(unlabelled), {}, [], [])
    runs = [
        _restricted(run, images[n], labels[n], unlabelled) for n, run in enumerate((first, second))
    ]
    measures = [_measure(run, own) for run, own in zip(runs, labels, strict=True)]

    def differences(weights: Array) -> dict[Key, Array]:
        old, new = (measure(weights) for measure in measures)
        return {key: new[key] - old[key] for key in old}

    objects = [run.manifest.truth.objects for run in runs]
    draws = resample(differences, len(unlabelled), max(map(len, objects)))
    before, after = (measure(np.ones((1, len(unlabelled)))) for measure in measures)
    changes = {
        key: Change(_value(before[key]), _value(after[key]), interval(draws[key])) for key in draws
    }
    classes = [
        ClassChange(
            (old, new),
            len(np.unique(objects[1].images[objects[1].labels == new])),
            changes["map", n],
            changes["count_error", n],
        )
        for n, (old, new) in enumerate(labels.T.tolist())
    ]
    metrics = {metric: change for (metric, label), change in changes.items() if label is None}
    return Comparison(len(unlabelled), metrics, classes, _label_differences(runs, labels))


def own_scores(run: Scored) -> dict[Key, float | None]:
    """On all of a run's images and classes."""
    manifest = run.manifest
    run = run._replace(detections=manifest.scorable(run.detections))
    values = _measure(run, np.arange(len(manifest.classes)))(np.ones((1, len(manifest.files))))
    return {key: _value(value) for key, value in values.items()}


def shared_images(first: Manifest, second: Manifest) -> Array:
    """[2, N] of the positions in each. By content; by name where a manifest has no hashes."""
    if first.source_hashes and second.source_hashes:
        return _pairs(first.source_hashes, second.source_hashes)
    return _pairs(first.source_names, second.source_names)


def shared_classes(first: Manifest, second: Manifest) -> Array:
    """[2, N] of the labels in each. A class that was only renamed is the same class."""

    def keys(own: Manifest, other: Manifest) -> list[str]:
        result = []
        for name in own.classes:
            members = own.merged_from.get(name, [])
            origin = members[0] if len(members) == 1 else name
            result.append(f"={name}" if name in other.classes else name_key(origin))
        return result

    return _pairs(keys(first, second), keys(second, first))


def _pairs(first: list[str], second: list[str]) -> Array:
    """A key that occurs twice in each gives two pairs."""

    def positions(keys: list[str]) -> dict[tuple[str, int], int]:
        seen, found = Counter[str](), {}
        for position, key in enumerate(keys):
            seen[key] += 1
            found[key, seen[key]] = position
        return found

    one, other = positions(first), positions(second)
    return np.array([(one[key], other[key]) for key in one if key in other], int).reshape(-1, 2).T


def _restricted(run: Scored, images: Array, labels: Array, unlabelled: Array) -> Scored:
    """To those `images`, in that order, and to the `labels` where they are not `unlabelled`."""
    manifest, positions = run.manifest, np.full(len(run.manifest.files), -1)
    positions[images] = np.arange(len(images))
    left_out = np.ones((len(images), len(manifest.classes)), dtype=bool)
    left_out[:, labels] = unlabelled

    def restricted(table: Table) -> Table:
        table = replace(table, images=positions[table.images])
        table = table[(table.images >= 0) & ~left_out[table.images, table.labels]]
        return table[np.argsort(table.images, kind="stable")]

    shared = replace(
        manifest,
        files=[manifest.files[image] for image in images],
        sizes=manifest.sizes[images],
        truth=restricted(manifest.truth),
        unlabelled=left_out,
    )
    return run._replace(manifest=shared, detections=restricted(run.detections))


def _label_differences(runs: list[Scored], labels: Array) -> list[str]:
    """The image size is the model's business, and so is the order of the classes and boxes."""
    differences = []
    for kind, ignored in (("true boxes", False), ("ignore regions", True)):
        one, other = (_boxes(run.manifest, labels[n], ignored) for n, run in enumerate(runs))
        if one.shape != other.shape or not np.allclose(one, other, rtol=0, atol=BOX_TOLERANCE):
            differences.append(f"the {kind} differ")
    return differences


def _boxes(manifest: Manifest, labels: Array, ignored: bool) -> Array:
    truth = manifest.truth[manifest.truth.crowds == ignored]
    shared_labels = np.zeros(len(manifest.classes))
    shared_labels[labels] = np.arange(len(labels))
    fractions = truth.boxes / np.tile(manifest.sizes, 2)[truth.images]
    # Column by column, so that rounding cannot reorder two boxes that are nearly level.
    groups = truth.images * len(labels) + shared_labels[truth.labels]
    return np.column_stack([side[np.lexsort((side, groups))] for side in (groups, *fractions.T)])


def _measure(run: Scored, labels: Array) -> Callable[[Array], dict[Key, Array]]:
    """A function of weights [draws, images]. A class goes by its position among the `labels`."""
    manifest, detections, threshold = run
    all_matches = match(detections, manifest.truth, IOUS)
    counts = count(manifest, detections, all_matches[IOUS.index(MIN_IOU)], threshold)
    metrics = WeightedMetrics(counts, detections, manifest.truth, all_matches)
    count_errors = counts.ratios(by_class=True)["count_error"]

    def measure(weights: Array) -> dict[Key, Array]:
        overall, precisions = metrics.with_classes(weights)
        values: dict[Key, Array] = {(name, None): value for name, value in overall.items()}
        errors = count_errors.weighted(weights).T
        for position, label in enumerate(labels.tolist()):
            values["map", position] = precisions.get(label, np.full(len(weights), np.nan))
            values["count_error", position] = errors[label]
        return values

    return measure


def _value(single_draw: Array) -> float | None:
    return None if np.isnan(single_draw[0]) else float(single_draw[0])

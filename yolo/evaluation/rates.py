"""The metrics that depend on a threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from yolo.config.detect import Thresholds, thresholds_by_label
from yolo.core.boxes import Array, Detections, Truth
from yolo.core.manifest import Manifest
from yolo.evaluation.matching import IGNORED, UNMATCHED, match
from yolo.evaluation.results import Rates

MIN_IOU = 0.5


class Ratio(NamedTuple):
    """A metric is one sum over the images divided by another. Each is [images, classes or 1]."""

    numerator: Array
    denominator: Array

    def values(self) -> list[float | None]:
        totals = np.broadcast_arrays(self.numerator.sum(axis=0), self.denominator.sum(axis=0))
        return [part / whole if whole else None for part, whole in np.transpose(totals).tolist()]

    def weighted(self, weights: Array) -> Array:
        """[draws, classes or 1] from weights [draws, images]; NaN where it is undefined."""
        numerator, denominator = (weights @ part.astype(float) for part in self)
        with np.errstate(invalid="ignore"):
            return numerator / denominator


@dataclass(frozen=True)
class Counts:
    """Each is [images, classes]. Detections on ignore regions are in none."""

    objects: Array
    detections: Array
    hits: Array
    unlabelled: Array  # true where the image says nothing about the class

    @cached_property
    def is_background(self) -> Array:
        return self.objects.sum(axis=1) == 0

    @cached_property
    def labelled(self) -> Array:
        """For each image, whether it has the true labels, with the right count of each."""
        return (self.detections == self.objects).all(axis=1)

    @cached_property
    def localized(self) -> Array:
        return self.labelled & (self.hits == self.objects).all(axis=1)

    def ratios(self, by_class: bool = False) -> dict[str, Ratio]:
        """A class's two rates are over the images that hold it; the rest count its own boxes."""
        tallies = self.objects, self.detections, self.hits, np.abs(self.detections - self.objects)
        objects, detections, hits, errors = (
            tally if by_class else tally.sum(axis=1, keepdims=True) for tally in tallies
        )
        has_object, is_background = objects > 0, self.is_background[:, None]
        every_image = np.ones_like(is_background)
        if by_class:
            is_background = is_background & ~self.unlabelled
            every_image = ~self.unlabelled | self.unlabelled.all(axis=0)  # or it would be 0 / 0
        return {
            "detection_rate": Ratio(has_object & self.labelled[:, None], has_object),
            "localized_rate": Ratio(has_object & self.localized[:, None], has_object),
            "false_alarm_rate": Ratio(is_background & (detections > 0), is_background),
            "precision": Ratio(hits, detections),
            "recall": Ratio(hits, objects),
            "count_error": Ratio(errors, every_image),
            "count_bias": Ratio(detections - objects, every_image),
        }

    def rates(self, by_class: bool = False) -> list[Rates]:
        """One for each class, or a single one for all."""
        ratios = self.ratios(by_class)
        columns = {name: ratio.values() for name, ratio in ratios.items()}
        columns["detections"] = ratios["precision"].denominator.sum(axis=0).tolist()
        ordered = (columns[name] for name in Rates.__struct_fields__)
        return [Rates(*values) for values in zip(*ordered, strict=True)]


def passing(detections: Detections, classes: list[str], threshold: Thresholds) -> Array:
    """For each detection, whether it reaches its class's threshold."""
    return detections.scores >= np.array(thresholds_by_label(threshold, classes))[detections.labels]


def count(
    manifest: Manifest, detections: Detections, matches: Array, threshold: Thresholds
) -> Counts:
    shape = len(manifest.files), len(manifest.classes)

    def tally(table: Truth | Detections, selection: Array) -> Array:
        cells = table.images[selection] * shape[1] + table.labels[selection]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    counted = np.flatnonzero(passing(detections, manifest.classes, threshold))
    return Counts(
        tally(manifest.truth, ~manifest.truth.crowds),
        tally(detections, counted[matches[counted] != IGNORED]),
        tally(detections, counted[matches[counted] >= 0]),
        manifest.unlabelled,
    )


def counted_detections(
    detections: Detections, manifest: Manifest, threshold: Thresholds
) -> Detections:
    """Those that the metrics count: at the threshold, and not on an ignore region."""
    kept = detections[passing(detections, manifest.classes, threshold)]
    return kept[match(kept, manifest.truth, [MIN_IOU])[0] != IGNORED]


def confusion(detections: Detections, matches: Array, truth: Truth, class_count: int) -> Array:
    """[true, detected], with the background last. The diagonal holds exactly the hits."""
    matrix = np.zeros((class_count + 1, class_count + 1), dtype=np.int64)
    hit_labels = detections.labels[matches >= 0]
    np.add.at(matrix, (hit_labels, hit_labels), 1)

    # What is left over is paired again regardless of class.
    false_positives = detections[matches == UNMATCHED]
    missed = truth[~np.isin(np.arange(len(truth)), matches)].objects
    confused = match(false_positives, missed, [MIN_IOU], any_class=True)[0]
    true_labels = np.append(missed.labels, class_count)[confused]  # UNMATCHED is the last
    np.add.at(matrix, (true_labels, false_positives.labels), 1)
    np.add.at(matrix[:, -1], np.delete(missed.labels, confused[confused >= 0]), 1)
    return matrix

"""The measures that depend on a threshold."""

from dataclasses import dataclass

import numpy as np

from yolo.boxes import Array, Detections, Truth
from yolo.data.manifest import Manifest
from yolo.evaluation.matching import IGNORED, UNMATCHED, match
from yolo.evaluation.results import Rates

MIN_IOU = 0.5


@dataclass(frozen=True)
class Counts:
    """Each is [images, classes]."""

    objects: Array
    detections: Array
    hits: Array

    @property
    def labelled(self) -> Array:
        """For each image, whether it has the true labels, with the right count of each."""
        return (self.detections == self.objects).all(axis=1)

    @property
    def localized(self) -> Array:
        return self.labelled & (self.hits == self.objects).all(axis=1)

    def rates(self, label: int | None = None) -> Rates:
        """A class is rated on the images that hold it, and on its own boxes."""
        images = slice(None) if label is None else self.objects[:, label] > 0
        column = slice(None) if label is None else label
        hits = int(self.hits[:, column].sum())
        return Rates(
            detection_rate=float(self.labelled[images].mean()),
            localized_rate=float(self.localized[images].mean()),
            precision=hits / max(1, int(self.detections[:, column].sum())),
            recall=hits / max(1, int(self.objects[:, column].sum())),
        )


def count(manifest: Manifest, detections: Detections, matches: Array, threshold: float) -> Counts:
    shape = len(manifest.files), len(manifest.classes)

    def tally(table: Truth | Detections, rows: Array) -> Array:
        places = table.images[rows] * shape[1] + table.labels[rows]
        return np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)

    counted = np.flatnonzero(detections.scores >= threshold)
    return Counts(
        tally(manifest.truth, ~manifest.truth.crowds),
        tally(detections, counted[matches[counted] != IGNORED]),
        tally(detections, counted[matches[counted] >= 0]),
    )


def confusion(detections: Detections, matches: Array, truth: Truth, class_count: int) -> Array:
    """[true, detected], with the background last. The diagonal holds exactly the hits."""
    matrix = np.zeros((class_count + 1, class_count + 1), dtype=np.int64)
    hit_labels = detections.labels[matches >= 0]
    np.add.at(matrix, (hit_labels, hit_labels), 1)

    # What is left over is paired again regardless of class.
    false = detections[matches == UNMATCHED]
    missed = truth[~np.isin(np.arange(len(truth)), matches)].objects
    mixed_up = match(false, missed, [MIN_IOU], any_class=True)[0]
    true_labels = np.append(missed.labels, class_count)[mixed_up]  # UNMATCHED is the last
    np.add.at(matrix, (true_labels, false.labels), 1)
    np.add.at(matrix[:, -1], np.delete(missed.labels, mixed_up[mixed_up >= 0]), 1)
    return matrix

"""What kind of mistake each wrong detection and each missed object is, at any threshold."""

from dataclasses import dataclass

import numpy as np

from yolo.core.boxes import Array, BoxTable, Detections, Truth
from yolo.evaluation.matching import UNMATCHED, candidates, match
from yolo.evaluation.rates import MIN_IOU

KINDS = ("missed", "false alarm", "wrong class", "poor box", "duplicate")
MISSED, FALSE_ALARM, WRONG_CLASS, POOR_BOX, DUPLICATE = range(len(KINDS))
NEAR_IOU = 0.1


@dataclass(frozen=True)
class Mistakes(BoxTable):
    """A missed object is a mistake at thresholds above its score, a detection up to its score."""

    kinds: Array
    scores: Array  # for an object, of the best detection that is about it, or -1
    targets: Array  # the index in the truth of the box that it is about, or -1

    def at(self, threshold: float) -> Array:
        return (self.scores >= threshold) != (self.kinds == MISSED)

    def by_confidence(self) -> Array:
        """The model is surest of a high score, and of an object where it saw nothing."""
        return np.argsort(np.where(self.kinds == MISSED, self.scores, -self.scores), kind="stable")


def find_mistakes(detections: Detections, truth: Truth) -> Mistakes:
    """An object with a poor box or a wrong class on it is that mistake, and not also missed."""
    matches = match(detections, truth, [MIN_IOU])[0]
    wrong, objects = detections[matches == UNMATCHED], np.flatnonzero(~truth.crowds)
    kinds, targets = np.full(len(wrong), FALSE_ALARM), np.full(len(wrong), -1)

    pairs = np.array(candidates(wrong, truth, NEAR_IOU, any_class=True)).reshape(-1, 3)
    indices, true_indices = pairs[:, :2].astype(int).T
    is_object, is_close = ~truth.crowds[true_indices], pairs[:, 2] >= MIN_IOU
    same_class = wrong.labels[indices] == truth.labels[true_indices]
    # A later reason overrides an earlier one. Each detection's best overlap is its first pair.
    for kind, reason in (
        (FALSE_ALARM, ~is_object),  # on another class's ignore region, or mostly off its own
        (POOR_BOX, is_object & same_class & ~is_close),
        (WRONG_CLASS, is_object & ~same_class & is_close),
        (DUPLICATE, is_object & same_class & is_close),
    ):
        affected, first = np.unique(indices[reason], return_index=True)
        kinds[affected], targets[affected] = kind, true_indices[reason][first]

    best_scores = np.full(len(truth), -1.0)
    np.maximum.at(best_scores, matches[matches >= 0], detections.scores[matches >= 0])
    np.maximum.at(best_scores, targets[targets >= 0], wrong.scores[targets >= 0])
    mistakes = Mistakes(
        images=np.r_[wrong.images, truth.images[objects]],
        labels=np.r_[wrong.labels, truth.labels[objects]],
        boxes=np.vstack([wrong.boxes, truth.boxes[objects]]),
        kinds=np.r_[kinds, np.full(len(objects), MISSED)],
        scores=np.r_[wrong.scores, best_scores[objects]],
        targets=np.r_[targets, objects],
    )
    return mistakes[np.argsort(mistakes.images, kind="stable")]

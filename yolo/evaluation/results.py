"""What an evaluation finds. A metric is None where there is nothing to measure it on."""

from pathlib import Path
from typing import Any

import msgspec

METRICS = (
    *("detection_rate", "localized_rate", "false_alarm_rate"),
    *("precision", "recall", "map", "map50", "count_error"),
)
NO_CLASS = "(background)"
CROWDED = 5  # mean objects an image, from which few images are right in every one


class Rates(msgspec.Struct):
    """At one threshold, for one class or for all."""

    detections: int  # without those on ignore regions
    detection_rate: float | None
    localized_rate: float | None
    false_alarm_rate: float | None
    precision: float | None
    recall: float | None
    count_error: float  # the mean of |detections - objects| over the images, summed over classes
    count_bias: float  # the same with its sign: negative for too few detections

    @property
    def f1(self) -> float:
        if not self.precision or not self.recall:
            return 0.0
        return 2 * self.precision * self.recall / (self.precision + self.recall)


class Scores(Rates):
    map: float | None
    map50: float | None


class ClassResult(msgspec.Struct):
    name: str
    objects: int
    mean_count: float  # objects an image
    scores: Scores
    sweep: list[tuple[float, Rates]]
    precisions: list[float]  # at IoU 0.5, for recall 0, 0.01, ... 1; empty without objects


class Evaluation(msgspec.Struct):
    synthetic: bool
    threshold: float | dict[str, float]
    images: int
    backgrounds: int  # those of the images that hold no object
    max_detections: int | None  # that AP counts for each image and class; None for all
    overall: Scores
    intervals: dict[str, tuple[float, float]]  # 95%, for each of METRICS that has a value
    classes: list[ClassResult]
    sweep: list[tuple[float, Rates]]
    confusion: list[list[int]]  # [true][detected]; the last of each is NO_CLASS
    localized: list[bool]  # for each image; a background is when it has no false alarm

    @property
    def objects(self) -> int:
        return sum(result.objects for result in self.classes)

    @property
    def images_with_objects(self) -> int:
        return self.images - self.backgrounds

    @property
    def is_crowded(self) -> bool:
        return self.objects >= CROWDED * self.images_with_objects

    def weakest_first(self) -> list[ClassResult]:
        """The classes that have an object, by AP."""
        scored = [result for result in self.classes if result.objects]
        return sorted(scored, key=lambda result: result.scores.map or 0)

    def most_miscounted_first(self) -> list[ClassResult]:
        return sorted(self.classes, key=lambda result: -result.scores.count_error)

    def metrics(self) -> dict[str, Any]:
        """For programs, which rely on precision being a number: it is 0 without detections."""
        values = {key: getattr(self.overall, key) for key in METRICS}
        values["precision"] = values["precision"] or 0.0
        return {key: None if value is None else round(value, 7) for key, value in values.items()}

    def headline(self) -> dict[str, Any]:
        """Few enough for `dvc metrics show` to fit a terminal."""
        return {k: v for k, v in self.metrics().items() if k != "count_error" or self.is_crowded}


def write_evaluation(path: Path, evaluation: Evaluation) -> None:
    path.write_bytes(msgspec.json.encode(evaluation))


def read_evaluation(path: Path) -> Evaluation:
    return msgspec.json.decode(path.read_bytes(), type=Evaluation)

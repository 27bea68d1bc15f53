"""What an evaluation finds, and the views of it that are written to files."""

from pathlib import Path

import msgspec

from yolo.errors import listing

NO_CLASS = "(background)"


class Rates(msgspec.Struct):
    """At one threshold."""

    detection_rate: float
    localized_rate: float
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        both = self.precision + self.recall
        return 2 * self.precision * self.recall / both if both else 0.0


class Scores(Rates):
    map: float
    map50: float


class ClassResult(msgspec.Struct):
    name: str
    objects: int
    detections: int
    scores: Scores | None  # None for a class with no box in the split
    precisions: list[float]  # at IoU 0.5, for recall 0, 0.01, ... 1


class Evaluation(msgspec.Struct):
    synthetic: bool
    threshold: float
    overall: Scores
    intervals: dict[str, tuple[float, float]]  # 95%, for each of `overall`
    classes: list[ClassResult]
    sweep: list[tuple[float, Rates]]
    confusion: list[list[int]]  # [true][detected]; the last of each is the background
    localized: list[bool]  # for each image

    def best_threshold(self, measure: str) -> tuple[float, float]:
        """The threshold where `measure` peaks, and its value. F1 breaks ties, then the middle."""
        ranks = [(getattr(rates, measure), rates.f1) for _, rates in self.sweep]
        top = max(ranks)
        tied = [at for (at, _), rank in zip(self.sweep, ranks, strict=True) if rank == top]
        return tied[len(tied) // 2], top[0]

    def notes(self) -> list[str]:
        peaks = [
            "{} peaks at threshold {:g} ({:.3f})".format(measure, *self.best_threshold(measure))
            for measure in ("detection_rate", "f1")
        ]
        notes = [f"Best threshold on this split: {'; '.join(peaks)}."]
        if absent := [result.name for result in self.classes if not result.scores]:
            notes.append(f"No box in this split, so left out of the mean AP: {listing(absent)}.")
        return notes

    def metrics(self) -> dict[str, float]:
        return {key: round(value, 7) for key, value in msgspec.structs.asdict(self.overall).items()}

    def tables(self) -> dict[str, list[dict[str, object]]]:
        names = [result.name for result in self.classes] + [NO_CLASS]
        blank = dict.fromkeys(Scores.__struct_fields__)
        return {
            "classes": [
                {"class": result.name, "objects": result.objects, "detections": result.detections}
                | (msgspec.structs.asdict(result.scores) if result.scores else blank)
                for result in self.classes
            ],
            "precision_recall": [
                {"class": result.name, "recall": step / 100, "precision": precision}
                for result in self.classes
                for step, precision in enumerate(result.precisions)
            ],
            "thresholds": [
                {"threshold": threshold, **msgspec.structs.asdict(rates), "f1": rates.f1}
                for threshold, rates in self.sweep
            ],
            "confusion": [
                {"true": true, "detected": detected, "count": count}
                for true, row in zip(names, self.confusion, strict=True)
                for detected, count in zip(names, row, strict=True)
                if count
            ],
        }

    def __str__(self) -> str:
        figures = ", ".join(f"{key} {value:.3f}" for key, value in self.metrics().items())
        data = " on synthetic data" if self.synthetic else ""
        return "\n".join([f"At threshold {self.threshold:g}{data}: {figures}", *self.notes()])


def write_evaluation(path: Path, evaluation: Evaluation) -> None:
    path.write_bytes(msgspec.json.encode(evaluation))


def read_evaluation(path: Path) -> Evaluation:
    return msgspec.json.decode(path.read_bytes(), type=Evaluation)

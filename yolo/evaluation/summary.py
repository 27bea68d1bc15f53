"""An evaluation in words, for the terminal and the report."""

from collections.abc import Callable

from yolo.config.detect import describe_threshold
from yolo.errors import listing
from yolo.evaluation.average_precision import COCO_MAX_DETECTIONS
from yolo.evaluation.results import METRICS, ClassResult, Evaluation, Rates

MAX_NAMED_CLASSES = 5


def format_metric(name: str, value: float | None) -> str:
    if value is None:
        return "undefined" if name == "precision" else "unmeasured"
    if name in ("objects", "detections"):
        return str(value)
    return f"{value:+.3f}" if name == "count_bias" else f"{value:.3f}"


def summary(evaluation: Evaluation) -> str:
    data = " on synthetic data" if evaluation.synthetic else ""
    figures = _named(evaluation.overall, *METRICS)
    threshold = describe_threshold(evaluation.threshold)
    return "\n".join([f"At threshold {threshold}{data}: {figures}", *notes(evaluation)])


def notes(evaluation: Evaluation) -> list[str]:
    lines = []
    if not evaluation.backgrounds:
        lines.append(
            "False alarms are unmeasured: this split has no background (an image without an "
            "object). Precision and map may be much lower on images with nothing to find."
        )
    if evaluation.is_crowded:
        lines.append(_count_errors(evaluation))
    if evaluation.max_detections is None:
        lines.append(
            f"An image has more than {COCO_MAX_DETECTIONS} true boxes of one class, so map counts "
            f"every detection, not COCO's best {COCO_MAX_DETECTIONS} for each image and class."
        )
    if absent := [result.name for result in evaluation.classes if not result.objects]:
        lines.append(f"No box in this split, so left out of the mean AP: {listing(absent)}.")
    if best := best_thresholds(evaluation):
        lines.append(_threshold_advice(evaluation, best))
    by_class = {result.name: best_class_threshold(result) for result in evaluation.classes}
    if len(by_class) > 1 and (found := {name: t for name, t in by_class.items() if t}):
        lines.append(f"Each class's best for f1: {describe_threshold(found)}.")
    return lines


def best_class_threshold(result: ClassResult) -> float | None:
    """For F1. None if the class is never found."""
    if not any(rates.f1 for _, rates in result.sweep):
        return None
    return _peak(result.sweep, lambda rates: rates.f1)


def best_thresholds(evaluation: Evaluation) -> dict[str, float]:
    """Where each measure is best. Each pays for false alarms, as detection_rate alone does not."""
    if not any(rates.f1 for _, rates in evaluation.sweep):
        return {}
    measures: dict[str, Callable[[Rates], float]] = {}
    if evaluation.is_crowded:
        measures["count_error"] = lambda rates: -rates.count_error
    else:
        name = "detection_rate - false_alarm_rate" if evaluation.backgrounds else "detection_rate"
        measures[name] = lambda rates: (rates.detection_rate or 0) - (rates.false_alarm_rate or 0)
    measures["f1"] = lambda rates: rates.f1
    return {name: _peak(evaluation.sweep, measure) for name, measure in measures.items()}


def _peak(sweep: list[tuple[float, Rates]], measure: Callable[[Rates], float]) -> float:
    """F1 breaks ties, then the middle one wins."""
    ranks = {threshold: (round(measure(rates), 9), rates.f1) for threshold, rates in sweep}
    top = max(ranks.values())
    tied = [threshold for threshold, rank in ranks.items() if rank == top]
    return tied[len(tied) // 2]


def _threshold_advice(evaluation: Evaluation, best: dict[str, float]) -> str:
    sweep, choices = dict(evaluation.sweep), []
    for measure, threshold in best.items():
        shown = measure.split()[:1] + (["false_alarm_rate"] if evaluation.backgrounds else [])
        values = _named(sweep[threshold], *shown).removeprefix(f"{measure} ")
        choices.append(f"{threshold:g} for {measure} ({values})")
    return f"Best threshold on this split: {'; '.join(choices)}."


def _count_errors(evaluation: Evaluation) -> str:
    errors = [
        f"{result.name} {result.scores.count_error:.2f} "
        f"(true mean {result.mean_count:.2f}, bias {result.scores.count_bias:+.2f})"
        for result in evaluation.most_miscounted_first()
    ]
    return (
        f"The images are crowded ({evaluation.objects / evaluation.images_with_objects:.0f} "
        "objects each), and detection_rate and localized_rate need every object right. Read the "
        f"error of the count for each image instead, at threshold "
        f"{describe_threshold(evaluation.threshold)}: {listing(errors, MAX_NAMED_CLASSES, '; ')}."
    )


def _named(rates: Rates, *names: str) -> str:
    return ", ".join(f"{name} {format_metric(name, getattr(rates, name))}" for name in names)

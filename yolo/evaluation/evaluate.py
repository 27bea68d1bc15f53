"""Scoring detections against a split."""

from msgspec.structs import astuple

from yolo.boxes import Array, Detections
from yolo.data.manifest import Manifest
from yolo.evaluation.average_precision import IOUS, mean_precision, precision_curves
from yolo.evaluation.bootstrap import WeightedMetrics, draw, interval, wilson_interval
from yolo.evaluation.matching import match
from yolo.evaluation.rates import MIN_IOU, Counts, confusion, count
from yolo.evaluation.results import ClassResult, Evaluation, Rates, Scores

SWEEP = [step / 100 for step in range(1, 100)]


def evaluate(manifest: Manifest, detections: Detections, threshold: float) -> Evaluation:
    truth, class_count = manifest.truth, len(manifest.classes)
    all_matches = match(detections, truth, IOUS)
    matches = all_matches[IOUS.index(MIN_IOU)]

    def counts_at(score: float) -> Counts:
        return count(manifest, detections, matches, score)

    counts, classes = counts_at(threshold), []
    curves = precision_curves(detections, truth, all_matches)
    for label, name in enumerate(manifest.classes):
        totals = int(counts.objects[:, label].sum()), int(counts.detections[:, label].sum())
        result = ClassResult(name, *totals, scores=None, precisions=[])
        if result.objects:
            result.scores = _scores(counts.rates(label), [curves[label]])
            result.precisions = curves[label][0].tolist()
        classes.append(result)

    counted = detections.scores >= threshold
    return Evaluation(
        synthetic=manifest.synthetic,
        threshold=threshold,
        overall=_scores(counts.rates(), list(curves.values())),
        intervals=_intervals(counts, WeightedMetrics(counts, detections, truth, all_matches)),
        classes=classes,
        sweep=[(score, counts_at(score).rates()) for score in SWEEP],
        confusion=confusion(detections[counted], matches[counted], truth, class_count).tolist(),
        localized=counts.localized.tolist(),
    )


def _intervals(counts: Counts, measure: WeightedMetrics) -> dict[str, tuple[float, float]]:
    images, rates = len(counts.objects), counts.rates()
    drawn = draw(measure, images, int(counts.objects.sum()))
    return {name: interval(values) for name, values in drawn.items()} | {
        "detection_rate": wilson_interval(rates.detection_rate, images),
        "localized_rate": wilson_interval(rates.localized_rate, images),
    }


def _scores(rates: Rates, curves: list[Array]) -> Scores:
    return Scores(*astuple(rates), *mean_precision(curves))  # type: ignore[call-arg]

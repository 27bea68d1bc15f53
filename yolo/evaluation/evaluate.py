"""Scoring detections against a split."""

from collections.abc import Mapping

from msgspec.structs import asdict

from yolo.config.detect import Thresholds
from yolo.core.boxes import Array, Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.average_precision import IOUS, max_detections, mean_precision, precision_curves
from yolo.evaluation.bootstrap import WeightedMetrics, interval, resample, wilson_interval
from yolo.evaluation.matching import match
from yolo.evaluation.rates import MIN_IOU, Counts, confusion, count, passing
from yolo.evaluation.results import METRICS, ClassResult, Evaluation, Rates, Scores

SWEEP = [step / 100 for step in range(1, 100)]
SHARES_OF_IMAGES = "detection_rate", "localized_rate", "false_alarm_rate"


def evaluate(manifest: Manifest, detections: Detections, threshold: Thresholds) -> Evaluation:
    truth, images = manifest.truth, len(manifest.files)
    detections = manifest.scorable(detections)
    all_matches = match(detections, truth, IOUS)
    matches = all_matches[IOUS.index(MIN_IOU)]
    curves = precision_curves(detections, truth, all_matches)

    sweep, class_sweeps = [], []
    for score in SWEEP:
        counts = count(manifest, detections, matches, score)
        sweep.append((score, counts.rates()[0]))
        class_sweeps.append((score, counts.rates(by_class=True)))

    counts, classes = count(manifest, detections, matches, threshold), []
    for label, rates in enumerate(counts.rates(by_class=True)):
        objects = int(counts.objects[:, label].sum())
        result = ClassResult(
            name=manifest.classes[label],
            objects=objects,
            mean_count=objects / max(1, int((~manifest.unlabelled[:, label]).sum())),
            scores=_scores(rates, [curves[label]] if objects else []),
            sweep=[(score, by_class[label]) for score, by_class in class_sweeps],
            precisions=curves[label][0].tolist() if objects else [],
        )
        classes.append(result)

    counted = passing(detections, manifest.classes, threshold)
    return Evaluation(
        synthetic=manifest.synthetic,
        threshold=dict(threshold) if isinstance(threshold, Mapping) else threshold,
        images=images,
        backgrounds=int(counts.is_background.sum()),
        max_detections=max_detections(truth),
        overall=_scores(counts.rates()[0], list(curves.values())),
        intervals=_intervals(counts, WeightedMetrics(counts, detections, truth, all_matches)),
        classes=classes,
        sweep=sweep,
        confusion=confusion(detections[counted], matches[counted], truth, len(classes)).tolist(),
        localized=counts.localized.tolist(),
    )


def _intervals(counts: Counts, measure: WeightedMetrics) -> dict[str, tuple[float, float]]:
    draws = resample(measure, len(counts.objects), int(counts.objects.sum()))
    intervals = {name: interval(draws[name]) for name in METRICS}
    ratios = counts.ratios()
    for name in SHARES_OF_IMAGES:
        successes, trials = (int(part.sum()) for part in ratios[name])
        intervals[name] = wilson_interval(successes / trials, trials) if trials else None
    return {name: bounds for name, bounds in intervals.items() if bounds}


def _scores(rates: Rates, curves: list[Array]) -> Scores:
    ap, ap50 = mean_precision(curves) if curves else (None, None)
    return Scores(**asdict(rates), map=ap, map50=ap50)

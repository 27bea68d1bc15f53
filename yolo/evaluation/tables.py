"""An evaluation as tables, for CSV files. A metric without a value is None, an empty cell."""

from msgspec.structs import asdict

from yolo.evaluation.results import NO_CLASS, Evaluation
from yolo.evaluation.summary import best_class_threshold

Table = list[dict[str, object]]


def tables(evaluation: Evaluation) -> dict[str, Table]:
    return {
        "classes": _classes(evaluation),
        "precision_recall": [
            {"class": result.name, "recall": step / 100, "precision": precision}
            for result in evaluation.classes
            for step, precision in enumerate(result.precisions)
        ],
        "thresholds": [
            {"threshold": threshold, **asdict(rates), "f1": rates.f1}
            for threshold, rates in evaluation.sweep
        ],
        "confusion": _confusion(evaluation),
    }


def _classes(evaluation: Evaluation) -> Table:
    table: Table = []
    for result in evaluation.classes:
        scores = asdict(result.scores)
        counting = {key: scores.pop(key) for key in ("count_error", "count_bias")}
        first = {"class": result.name, "objects": result.objects}
        last = {"best_threshold": best_class_threshold(result)}
        table.append({**first, **scores, "mean_count": result.mean_count, **counting, **last})
    return table


def _confusion(evaluation: Evaluation) -> Table:
    names = [result.name for result in evaluation.classes] + [NO_CLASS]
    return [
        {"true": true, "detected": detected, "count": count}
        for true, row in zip(names, evaluation.confusion, strict=True)
        for detected, count in zip(names, row, strict=True)
        if count
    ]

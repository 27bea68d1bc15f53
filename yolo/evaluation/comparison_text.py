"""A comparison of two runs as tables and notes, for the terminal."""

import json
from dataclasses import dataclass
from typing import Any

from yolo.evaluation.comparison import Change, Comparison, Scored, compare, own_scores
from yolo.evaluation.results import METRICS
from yolo.evaluation.summary import format_metric

MAX_COUNT_ERRORS = 12
MIN_IMAGES = 6  # fewer all change the same way by luck more than 5% of the time


@dataclass(frozen=True)
class Revision:
    name: str
    params: dict[str, Any]  # by dotted key
    scored: Scored


def describe(first: Revision, second: Revision) -> str:
    comparison, names = compare(first.scored, second.scored), [first.name, second.name]
    manifests = first.scored.manifest, second.scored.manifest
    parts = [_params(first, second)]
    if comparison.metrics:
        parts += _shared_tables(comparison, names, manifests[1].classes)
    shared = comparison.images, len(comparison.classes)
    is_same_data = all((len(one.files), len(one.classes)) == shared for one in manifests)
    if not is_same_data:
        parts.append(_own_table(first, second, comparison))
    notes = _data_notes(first, second, comparison, is_same_data)
    return "\n\n".join([*parts, "\n".join(notes)])


def _params(first: Revision, second: Revision) -> str:
    rows = [
        [key, *(json.dumps(r.params.get(key), ensure_ascii=False) for r in (first, second))]
        for key in first.params | second.params
        if first.params.get(key) != second.params.get(key)
    ]
    return _table([["param", first.name, second.name], *rows]) if rows else "No param differs."


def _shared_tables(comparison: Comparison, names: list[str], classes: list[str]) -> list[str]:
    heading, images = [*names, "change", "95% interval", ""], comparison.images
    metrics = [_row(name, name, change, images) for name, change in comparison.metrics.items()]
    by_class = {classes[one.labels[1]]: one for one in comparison.classes}
    precisions = [_row(name, "map", one.map, one.images) for name, one in by_class.items()]
    tables = [_table([["metric", *heading], *metrics]), _table([["map of", *heading], *precisions])]
    if len(by_class) > 1:
        errors = {name: one.count_error for name, one in by_class.items()}
        order = sorted(errors, key=lambda n: -abs((errors[n].after or 0) - (errors[n].before or 0)))
        rows = [_row(name, "count_error", errors[name], images) for name in order]
        table, hidden = _table([["count_error of", *heading], *rows[:MAX_COUNT_ERRORS]]), ""
        if rest := rows[MAX_COUNT_ERRORS:]:
            hidden = f"\nand {len(rest)} more, which changed no more than these"
        tables.append(table + hidden)
    return tables


def _row(name: str, metric: str, change: Change, images: int) -> list[str]:
    before, after, interval = change
    row = [name, _format(metric, before), _format(metric, after)]
    if before is None or after is None or interval is None:
        return [*row, "", "", ""]
    if images < MIN_IMAGES:
        return [*row, f"{after - before:+.3f}", "", "too few images"]
    low, high = interval
    verdict = "higher" if low > 0 else "lower" if high < 0 else "no clear change"
    return [*row, f"{after - before:+.3f}", f"{low:+.3f} to {high:+.3f}", verdict]


def _own_table(first: Revision, second: Revision, comparison: Comparison) -> str:
    """With the classes that the shared images say nothing about."""
    revisions = first, second
    scores = [own_scores(revision.scored) for revision in revisions]
    rows = [["each on its own data", first.name, second.name]]
    rows += [[name, *(format_metric(name, own[name, None]) for own in scores)] for name in METRICS]
    judged = [one.labels for one in comparison.classes if one.map.interval]
    by_class: dict[str, list[str]] = {}
    for n, revision in enumerate(revisions):
        for label, name in enumerate(revision.scored.manifest.classes):
            if all(labels[n] != label for labels in judged):
                values = by_class.setdefault(f"map of {name}", ["-", "-"])
                values[n] = _format("map", scores[n]["map", label])
    return _table(rows + [[name, *values] for name, values in by_class.items()])


def _data_notes(
    first: Revision, second: Revision, comparison: Comparison, is_same_data: bool
) -> list[str]:
    one, other = first.scored.manifest, second.scored.manifest
    notes = []
    if not is_same_data:
        notes.append(
            f"The two were scored on different data: {len(one.files)} and {len(other.files)} "
            f"images, {comparison.images} shared. Their figures on their own data do not compare."
        )
    if not (one.source_hashes and other.source_hashes):
        notes.append("A run is from before 0.6.0, so pictures are paired by name, not by content.")
    if not comparison.metrics:
        return [*notes, f"They share no {'class' if comparison.images else 'image'}: no verdict."]
    if comparison.differences:
        notes.append(
            f"On the shared images {' and '.join(comparison.differences)}, so a change may come "
            "from the labels and not the model."
        )
    if comparison.metrics["false_alarm_rate"][:2] == (None, None):
        notes.append("False alarms are unmeasured: no shared image is a background.")
    classes = "" if is_same_data else f", and the {len(comparison.classes)} classes, that both have"
    return [
        *notes,
        f"The interval is a paired bootstrap over the {comparison.images} validation images"
        f"{classes}.",
        "It leaves out seed noise: to see that, compare two runs that differ only in train.seed.",
    ]


def _format(metric: str, value: float | None) -> str:
    return "no box" if metric == "map" and value is None else format_metric(metric, value)


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

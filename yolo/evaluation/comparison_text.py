"""A comparison of two runs as tables and notes, for the terminal."""

import json
from dataclasses import dataclass
from typing import Any

from yolo.evaluation.comparison import Change, Scored, compare, data_differences, shared_images
from yolo.evaluation.summary import format_metric

MAX_CLASSES = 12


@dataclass(frozen=True)
class Revision:
    name: str
    params: dict[str, Any]  # by dotted key
    pictures: str  # a checksum of the scored split
    scored: Scored


def describe(first: Revision, second: Revision) -> str:
    names, comparison = [first.name, second.name], compare(first.scored, second.scored)
    parts = [_params(first, second), _changes(["metric", *names], comparison.metrics)]
    if len(comparison.count_errors) > 1:
        parts.append(_count_errors(names, comparison.count_errors))

    one, other = first.scored.manifest, second.scored.manifest
    if 0 < (shared := shared_images(one, other)) < max(len(one.files), len(other.files)):
        changes = compare(first.scored, second.scored, shared_only=True).metrics
        parts.append(_changes([f"on the {shared} shared images", *names], changes))

    without_backgrounds = [
        name
        for name, value in zip(names, comparison.metrics["false_alarm_rate"][:2], strict=True)
        if value is None
    ]
    notes = [
        *_background_notes(without_backgrounds),
        *_data_notes(first, second),
        "The interval leaves out seed noise: to see that, compare two runs that differ only in "
        "train.seed.",
    ]
    return "\n\n".join([*parts, "\n".join(notes)])


def _params(first: Revision, second: Revision) -> str:
    rows = [
        [key, *(json.dumps(r.params.get(key), ensure_ascii=False) for r in (first, second))]
        for key in first.params | second.params
        if first.params.get(key) != second.params.get(key)
    ]
    return _table([["param", first.name, second.name], *rows]) if rows else "No param differs."


def _changes(heading: list[str], changes: dict[str, Change]) -> str:
    rows = [[*heading, "change", "95% interval", ""]]
    for name, (before, after, interval) in changes.items():
        row = [name, format_metric(name, before), format_metric(name, after)]
        if before is None or after is None or interval is None:
            rows.append([*row, "", "", ""])
        else:
            low, high = interval
            verdict = "higher" if low > 0 else "lower" if high < 0 else "no clear change"
            rows.append([*row, f"{after - before:+.3f}", f"{low:+.3f} to {high:+.3f}", verdict])
    return _table(rows)


def _count_errors(names: list[str], changes: dict[str, Change]) -> str:
    def size(name: str) -> float:
        return abs((changes[name].after or 0) - (changes[name].before or 0))

    largest = sorted(changes, key=size, reverse=True)[:MAX_CLASSES]
    table = _changes(["count_error of", *names], {name: changes[name] for name in largest})
    hidden = len(changes) - len(largest)
    return f"{table}\nand {hidden} more, which changed no more than these" if hidden else table


def _background_notes(without_backgrounds: list[str]) -> list[str]:
    if len(without_backgrounds) == 1:
        return [
            f"False alarms are unmeasured in {without_backgrounds[0]}, which has no backgrounds. "
            "The other's precision, map, map50 and count_error count its backgrounds too."
        ]
    return ["False alarms are unmeasured: neither has backgrounds."] if without_backgrounds else []


def _data_notes(first: Revision, second: Revision) -> list[str]:
    one, other = first.scored.manifest, second.scored.manifest
    differences = data_differences(one, other)
    same_sizes = one.sizes.tolist() == other.sizes.tolist()
    if not differences and same_sizes and first.pictures != second.pictures:
        differences = ["the pictures' contents differ"]
    if not differences:
        return [f"The interval is a paired bootstrap over the {len(one.files)} validation images."]
    return [
        f"The two were scored on different data: {'; '.join(differences)}.",
        "A change may come from the data and not the model. Only shared images are paired.",
    ]


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

"""CSV files for `dvc plots` and spreadsheets."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)


def read_columns(path: Path) -> dict[str, list[float]]:
    """The columns of a table of numbers."""
    with path.open(encoding="utf-8", newline="") as file:
        return {name: list(map(float, rest)) for name, *rest in zip(*csv.reader(file), strict=True)}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    if not isinstance(value, str):
        return value
    # `dvc plots` puts cells unescaped in a script element, and a spreadsheet runs formulas.
    text = re.sub("<(?=/script|!--)", "< ", value, flags=re.IGNORECASE)
    return f"'{text}" if text.startswith(tuple("=+-@")) else text

"""CSV files for `dvc plots` and spreadsheets."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TextIO


def write_csv(
    path: Path, rows: Sequence[Mapping[str, object]], columns: Iterable[str] = ()
) -> None:
    """`columns` heads a table that may have no rows."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, [columns or rows[0], *(row.values() for row in rows)])


def write_rows(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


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

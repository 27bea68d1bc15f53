"""A histogram of the training boxes' original areas, which the manifest no longer has."""

from pathlib import Path

import msgspec
import numpy as np

FILE = "areas.json"
BINS_PER_DOUBLING = 3


class Areas(msgspec.Struct):
    edges: list[float]
    kept: list[int]
    under_cutoff: list[int]


def write_areas(folder: Path, by_class: list[list[float]], cutoff: float) -> None:
    areas = np.concatenate(by_class)
    # An edge falls on the cutoff, so that no bar is on both sides of it.
    steps = np.log2(areas.clip(min=1) / max(cutoff, 1)) * BINS_PER_DOUBLING
    marks = np.arange(np.floor(steps.min()) - 1, np.ceil(steps.max()) + 2)
    edges = (max(cutoff, 1) * 2 ** (marks / BINS_PER_DOUBLING)).round(3)
    kept, under = (
        np.histogram(areas[side].clip(min=1), edges)[0].tolist()
        for side in (areas > cutoff, areas <= cutoff)
    )
    (folder / FILE).write_bytes(msgspec.json.encode(Areas(edges.tolist(), kept, under)))


def read_areas(folder: Path) -> Areas:
    return msgspec.json.decode((folder / FILE).read_bytes(), type=Areas)

"""Finding the same picture in two splits, even if one copy was resized or saved again."""

import hashlib
from pathlib import Path

import numpy as np

from yolo.core.boxes import Array
from yolo.core.pictures import resized

SIDE = 16
TOLERANCE = 4  # levels of 255, in every cell
MEAN_TOLERANCE = 1.0


def file_hash(path: Path) -> str:
    """Equal only for the same bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def fingerprint(pixels: Array) -> Array:
    return resized(pixels, (SIDE, SIDE)).ravel()


def find_duplicates(first: list[Array], second: list[Array]) -> list[tuple[int, int]]:
    """For each fingerprint in `second` with a duplicate in `first`, the indices of the two."""
    prints = np.stack(first)
    means = prints.mean(axis=1)
    order = np.argsort(means, kind="stable")
    prints, means = prints[order], means[order]
    spots = prints[:, 25::97].astype(np.int16)
    duplicates = []
    for position, other in enumerate(second):
        # Brightness and a few cells rule out nearly every pair before whole prints are compared.
        low, high = np.searchsorted(means, other.mean() + np.array([-1, 1]) * MEAN_TOLERANCE)
        near = low + np.flatnonzero(
            np.abs(spots[low:high] - other[25::97]).max(axis=1) <= TOLERANCE
        )
        gaps = np.abs(prints[near].astype(np.int16) - other).max(axis=1)
        if len(near) and gaps.min() <= TOLERANCE:
            duplicates.append((int(order[near[gaps.argmin()]]), position))
    return duplicates

"""Turning `model.anchors` and `model.grid_size` into anchor sizes in pixels."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from yolo.config.model import MAX_ANCHORS, Anchors
from yolo.config.schema import Schema
from yolo.core.boxes import Array

AUTO_ANCHORS_ONE_GRID = 5
AUTO_ANCHORS_PER_GRID = 3

Side = Annotated[float, Field(gt=0, le=1e6)]  # pixels


class Grid(Schema):
    cell: PositiveInt
    anchors: list[tuple[Side, Side]] = Field(min_length=1, max_length=MAX_ANCHORS)


def build_grids(cells: list[int], anchors: Anchors, box_sizes: Array) -> list[Grid]:
    """Finer grids get the smaller anchors. `box_sizes` is [N, 2], of the training boxes."""
    if anchors == "auto":
        count = max(AUTO_ANCHORS_ONE_GRID, AUTO_ANCHORS_PER_GRID * len(cells))
        given = _cluster(box_sizes, count)
    else:
        given = np.array(anchors, dtype=np.float64)

    if given.ndim == 2:
        by_area = given[np.argsort(given.prod(axis=1), kind="stable")]
        groups = np.array_split(by_area, len(cells))
    else:
        # Each grid takes every ratio, at the median size of its share of the boxes.
        sides = _group_medians(np.sqrt(box_sizes.prod(axis=1)), len(cells))
        groups = [side * np.sqrt(np.stack([given, 1 / given], axis=1)) for side in sides]
    return [
        Grid(cell=cell, anchors=group.round(2).clip(min=0.01).tolist())
        for cell, group in zip(cells, groups, strict=True)
    ]


def nearest_anchors(box_sizes: Array, anchors: Array) -> Array:
    """For each box, the index of the anchor closest in log width and height."""
    return np.square(np.log(box_sizes)[:, None] - np.log(anchors)).sum(axis=2).argmin(axis=1)


def _group_medians(values: Array, count: int) -> Array:
    return np.quantile(values, (np.arange(count) + 0.5) / count)


def _cluster(box_sizes: Array, count: int, rounds: int = 30, max_boxes: int = 20_000) -> Array:
    """k-means in log space. It starts from quantiles, so it needs no seed."""
    by_area = box_sizes[np.argsort(box_sizes.prod(axis=1), kind="stable")]
    sample = by_area[:: len(by_area) // max_boxes + 1]
    centres = sample[_group_medians(np.arange(len(sample)), count).astype(int)]
    for _ in range(rounds):
        nearest = nearest_anchors(sample, centres)
        for index in np.unique(nearest):
            centres[index] = np.exp(np.log(sample[nearest == index]).mean(axis=0))
    return centres

"""Running a network on pictures of any size: whole where they fit, else in overlapping tiles."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from yolo.core.boxes import Array, Size, sizes
from yolo.core.iou import intersection_and_union
from yolo.core.pictures import resized
from yolo.core.placement import round_up
from yolo.core.spec import ModelSpec

SLACK = 0.25  # of a box's side: how far past a seam its centre may lie
SAME_OBJECT = 0.5  # IoU between the boxes of two tiles

# uint8 [B, height, width, 3] to [D, 7] of image, x1, y1, x2, y2, score and class.
Run = Callable[[Array], Array]


class View(NamedTuple):
    pixels: Array
    size: Size  # at which the network is to see them


class Span(NamedTuple):
    """A tile along one axis. It answers for the objects whose centres lie in its core."""

    start: int
    length: int
    core: tuple[float, float]


def detect(run: Run, spec: ModelSpec, views: Sequence[View]) -> list[Array]:
    """For each view, [D, 6] of box, score and class, the best first, in the pixels of its `size`.

    Only views of one size share a batch, so no result depends on the other pictures.
    """
    found, by_size = {}, defaultdict(list)
    for index, view in enumerate(views):
        if spec.keeps_shape and math.prod(view.size) > spec.tile_side**2:
            found[index] = _detect_in_tiles(run, spec, view)
        else:
            by_size[view.size].append(index)
    for size, indices in by_size.items():
        table = run(np.stack([resized(views[index].pixels, size) for index in indices]))
        found |= {index: table[table[:, 0] == n, 1:] for n, index in enumerate(indices)}
    return [found[index] for index in range(len(views))]


def cut(view: View, corner: Sequence[int], size: Size) -> Array:
    """A part of the view, without ever enlarging the whole of it."""
    if view.size == view.pixels.shape[1::-1]:
        return view.pixels[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    limit = np.array(view.pixels.shape[1::-1])
    part = (np.array([corner, np.add(corner, size)]) * limit / view.size).clip(0, limit)
    (left, top), (right, bottom) = (np.add(part, [[-2], [3]])).clip(0, limit).astype(int)
    image, box = Image.fromarray(view.pixels[top:bottom, left:right]), part - (left, top)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, tuple(box.flat)))


def spans(length: int, spec: ModelSpec) -> Iterator[Span]:
    """Equal tiles on the whole picture's grid, which overlap by the largest object it learnt."""
    overlap = round_up(min(spec.largest_object, spec.tile_side // 2), spec.stride)
    count = max(1, math.ceil((length - overlap) / (spec.tile_side - overlap)))
    step = round_up(max(1, math.ceil((length - overlap) / count)), spec.stride)
    starts = range(0, max(1, length - overlap), step)
    for start in starts:
        core_start = start + overlap / 2 if start else -math.inf
        core_end = start + step + overlap / 2 if start != starts[-1] else math.inf
        yield Span(start, min(step + overlap, length - start), (core_start, core_end))


def _detect_in_tiles(run: Run, spec: ModelSpec, view: View) -> Array:
    inner, on_seams = [], np.empty((0, 6))
    for rows, columns in product(spans(view.size[1], spec), spans(view.size[0], spec)):
        corner, size = (columns.start, rows.start), (columns.length, rows.length)
        core_start, core_end = np.transpose([columns.core, rows.core])
        found = run(cut(view, corner, size)[None])[:, 1:]
        found[:, :4] += corner * 2
        # Two tiles place one object a little differently, so each reaches a little past its core.
        centres, slack = (found[:, :2] + found[:, 2:4]) / 2, SLACK * sizes(found[:, :4])
        depth = np.minimum(centres - core_start, core_end - centres)
        is_inner = (depth > 2 * slack).all(axis=1)
        inner.append(found[is_inner])
        on_seams = _merged(on_seams, found[(depth > -slack).all(axis=1) & ~is_inner])
    found = np.concatenate([*inner, on_seams])
    return found[np.argsort(-found[:, 4], kind="stable")]


def _merged(earlier: Array, new: Array) -> Array:
    """Where both hold an object, the higher score stays."""
    low, high = new[:, :2].min(axis=0, initial=np.inf), new[:, 2:4].max(axis=0, initial=-np.inf)
    near = np.flatnonzero(((earlier[:, :2] < high) & (earlier[:, 2:4] > low)).all(axis=1))
    rivals = earlier[near].T[:, :, None]
    intersection, union = intersection_and_union(list(rivals[:4]), list(new.T[:4]))
    same = (intersection > SAME_OBJECT * union) & (rivals[5] == new[:, 5])
    wins = rivals[4] >= new[:, 4]
    kept = np.delete(earlier, near[(same & ~wins).any(axis=1)], axis=0)
    return np.concatenate([kept, new[~(same & wins).any(axis=0)]])

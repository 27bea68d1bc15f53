"""Which training boxes a choice of grids and anchors is unlikely to learn, and what would."""

from itertools import product

import numpy as np

from yolo.anchors import Grid, build_grids, nearest_anchors
from yolo.boxes import Truth, sizes
from yolo.params import Anchors, ModelParams

SMALLEST_SIDE = 0.5  # cells; of the square with the box's area
LARGEST_STRETCH = 4.0  # of an anchor's side, either way
ACCEPTABLE = 0.02  # share of the boxes
CHOICES = ([32], [16], [16, 32], [8], [8, 16], [8, 16, 32])


def out_of_reach(objects: Truth, grids: list[Grid]) -> dict[str, int]:
    """How many boxes are out of reach for each reason. A box counts once."""
    anchors = np.array([anchor for grid in grids for anchor in grid.anchors])
    box_sizes = sizes(objects.boxes)
    nearest = nearest_anchors(box_sizes, anchors)
    cells = np.array([grid.cell for grid in grids for _ in grid.anchors])[nearest]

    small = np.sqrt(box_sizes.prod(axis=1)) < SMALLEST_SIDE * cells
    unlike = np.abs(np.log(box_sizes / anchors[nearest])).max(axis=1) > np.log(LARGEST_STRETCH)
    column, row = ((objects.boxes[:, :2] + box_sizes / 2) // cells[:, None]).astype(int).T
    slots = np.stack([objects.images, nearest, row, column])[:, ~small & ~unlike]
    distinct = np.unique(np.ravel_multi_index(tuple(slots), slots.max(axis=1, initial=0) + 1))
    return {
        "under half a cell across": int(small.sum()),
        "unlike every anchor": int((unlike & ~small).sum()),
        "in another box's cell and anchor": slots.shape[1] - len(distinct),
    }


def describe_reach(objects: Truth, image_size: int, params: ModelParams) -> str:
    reasons = _reasons(objects, params.grid_size, params.anchors)
    missed = sum(reasons.values())
    text = f"The grid and anchors cannot reach {missed} of {len(objects)} training boxes"
    if not missed:
        return text + "."
    text += ": " + ", ".join(f"{n} {reason}" for reason, n in reasons.items() if n) + "."

    # The cheapest setting that is good enough, or else the best.
    good_enough = min(missed / 2, ACCEPTABLE * len(objects))
    best, advice = missed, ""
    kinds: list[Anchors] = [params.anchors, "auto"]
    for zoom, cells, anchors in product((1, 2, 4), (params.grid_size, *CHOICES), kinds):
        in_pixels = isinstance(anchors[0], tuple)
        if in_pixels or zoom * image_size > 4096 or any(zoom * image_size % c for c in cells):
            continue
        zoomed = Truth(objects.images, objects.labels, objects.boxes * zoom, objects.crowds)
        if (count := sum(_reasons(zoomed, cells, anchors).values())) < best:
            changes = [
                f"data.image_size: {zoom * image_size}" * (zoom > 1),
                f"model.grid_size: {cells if cells[1:] else cells[0]}"
                * (cells != params.grid_size),
                "model.anchors: auto" * (anchors != params.anchors),
            ]
            best, advice = count, f"\nWith {' and '.join(filter(None, changes))} it is {count}."
        if best <= good_enough:
            break
    return text + advice


def _reasons(objects: Truth, cells: list[int], anchors: Anchors) -> dict[str, int]:
    return out_of_reach(objects, build_grids(cells, anchors, sizes(objects.boxes)))

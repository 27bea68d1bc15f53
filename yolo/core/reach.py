"""Which training boxes a choice of grids and anchors is unlikely to learn, and what would."""

from dataclasses import replace
from itertools import product

import numpy as np

from yolo.config.fields import MAX_IMAGE_SIZE
from yolo.config.model import Anchors, ModelParams
from yolo.core.anchors import Grid, build_grids, nearest_anchors
from yolo.core.boxes import Truth, sizes

MIN_SIDE = 0.5  # cells; of the square with the box's area
MAX_STRETCH = 4.0  # of an anchor's side, either way
ACCEPTABLE = 0.02  # share of the boxes
WIDE_RANGE = 4.0  # between the sides of small and large boxes; it calls for several grids
SHARED_SLOT = "in another box's cell and anchor"


def out_of_reach(objects: Truth, grids: list[Grid]) -> dict[str, int]:
    """How many boxes are out of reach for each reason. A box counts once."""
    anchors = np.array([anchor for grid in grids for anchor in grid.anchors])
    box_sizes = sizes(objects.boxes)
    nearest = nearest_anchors(box_sizes, anchors)
    cells = np.array([grid.cell for grid in grids for _ in grid.anchors])[nearest]

    small = np.sqrt(box_sizes.prod(axis=1)) < MIN_SIDE * cells
    unlike = np.abs(np.log(box_sizes / anchors[nearest])).max(axis=1) > np.log(MAX_STRETCH)
    column, row = ((objects.boxes[:, :2] + box_sizes / 2) // cells[:, None]).astype(int).T
    slots = np.stack([objects.images, nearest, row, column])[:, ~small & ~unlike]
    distinct = np.unique(np.ravel_multi_index(tuple(slots), slots.max(axis=1, initial=0) + 1))
    return {
        "under half a cell across": int(small.sum()),
        "unlike every anchor": int((unlike & ~small).sum()),
        SHARED_SLOT: slots.shape[1] - len(distinct),
    }


def describe_misses(reasons: dict[str, int], box_count: int) -> str:
    text = (
        f"The grid and anchors cannot reach {sum(reasons.values())} of {box_count} training boxes"
    )
    details = ", ".join(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"{text}: {details}." if details else f"{text}."


def describe_reach(objects: Truth, grids: list[Grid], image_size: int, params: ModelParams) -> str:
    """The misses of the `yolo` network's own `grids`, and the params that would have fewer."""
    reasons = out_of_reach(objects, grids)
    lines, missed = [describe_misses(reasons, len(objects))], sum(reasons.values())
    good_enough = min(missed / 2, ACCEPTABLE * len(objects))
    for zoom in (1, 2, 4) if missed > ACCEPTABLE * len(objects) else ():
        if missed <= good_enough or zoom * image_size > MAX_IMAGE_SIZE:
            break
        zoomed = replace(objects, boxes=objects.boxes * zoom)
        count, cells, anchors = _best_setting(zoomed, zoom * image_size, params, good_enough)
        if count < missed:
            changes = {
                f"data.image_size: {zoom * image_size}": zoom > 1,
                f"model.grid_size: {cells if cells[1:] else cells[0]}": cells != params.grid_size,
                "model.anchors: auto": anchors != params.anchors,
            }
            needed = " and ".join(change for change, differs in changes.items() if differs)
            lines.append(f"With {needed or 'anchors fitted to these boxes'} it is {count}.")
            missed = count
    return "\n".join(lines)


def _best_setting(
    objects: Truth, image_size: int, params: ModelParams, good_enough: float
) -> tuple[int, list[int], Anchors]:
    """The cheapest grids and anchors that are good enough, or else the best, and their misses."""
    small, large = np.quantile(np.sqrt(sizes(objects.boxes).prod(axis=1)), [0.1, 0.9])
    finer = [[16, 32], [8, 16, 32]] if large / small > WIDE_RANGE else [[32], [16], [8]]
    grids = [cells for cells in (params.grid_size, *finer) if image_size % max(cells) == 0]
    kinds: list[Anchors] = [params.anchors, "auto"] if np.ndim(params.anchors) == 1 else ["auto"]
    tried = []
    for cells, anchors in product(grids, kinds):
        tried.append((sum(_reasons(objects, cells, anchors).values()), cells, anchors))
        if tried[-1][0] <= good_enough:
            break
    return min(tried, key=lambda setting: setting[0])


def _reasons(objects: Truth, cells: list[int], anchors: Anchors) -> dict[str, int]:
    return out_of_reach(objects, build_grids(cells, anchors, sizes(objects.boxes)))

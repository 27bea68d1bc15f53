"""Params that suit a dataset, from the sizes of its training pictures and boxes alone.

docs/planning.md gives the rules.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo.config.fields import MAX_IMAGE_SIZE
from yolo.core.anchors import build_grids
from yolo.core.boxes import Array, Truth, sizes
from yolo.core.iou import intersection_and_union
from yolo.core.placement import round_up
from yolo.core.reach import SHARED_SLOT, out_of_reach
from yolo.core.scaling import FRAMED_OBJECT, Scaling
from yolo.presets import Choice, Choices, Preset

# In the network's pixels. An object's side is that of the square with its area.
MEDIAN_SIDES = 40, 72  # pictures keep their own size if their median object is between these
SMALL_CLASS_SIDE = 26
MIN_IMAGE_SIZE, ROOMY_IMAGE_SIZE = 256, 384
MIN_CROP, USUAL_CROP, MAX_CROP = 192, 256, 384  # the last only for a small class beside large ones
MAX_ENLARGING = 1.5  # of a picture; it gives the backbone more cells, though no more detail
NEARLY = 0.05  # a scale this near to 1 is not worth resampling for
CONTEXT = 3.5  # a crop's side, in median objects
CELLS = {8: 0, 16: 12, 32: 80}  # each with the least side of the small objects that it suits
CELLS_PER_OBJECT = 6  # along a side; a larger object gets a coarser grid too
CROWDED = 0.05  # share of the boxes that may lose their slot to another
MIN_CLASS_OBJECTS = 10  # fewer say too little about a class's size
UNIT = 32
NO_PRESET = Preset({})


CROP_RECIPE = {
    "train.backbone_rate": Choice(0.1, "small objects are unlike ImageNet's"),
    "train.frozen_stride": Choice(4, "and are seen by early layers"),
    "train.augment.scale": Choice(0.3, "a crop has room to zoom"),
}
WHOLE_RECIPE = {
    "train.backbone_rate": Choice(0.05, "large objects gain most from what ImageNet taught"),
    "train.frozen_stride": Choice(8, "and early layers cost half of a step"),
    "train.augment.scale": Choice(0.2, "more would cut the objects"),
}
EVERY_SIZE_RECIPE = {
    "train.augment.scale": Choice(0.4, "objects come in every size"),
    "train.augment.mosaic": Choice(0.5, "against overfitting, and it shows more sizes"),
}
NO_MOSAIC = {"train.augment.mosaic": Choice(0.0, "it would only slow the learning")}


class Plan(NamedTuple):
    scaling: Scaling
    crop_size: int
    choices: Choices


def plan(objects: Truth, picture_sizes: Array, preset: Preset = NO_PRESET) -> Plan:
    """`objects` are in the pixels of their pictures, whose sizes are [N, 2]."""
    scaling = _scaling(objects, picture_sizes.max(axis=1))
    smallest = _smallest_class(_scaled(objects, scales_of(scaling, picture_sizes)))
    scaling = _zoomed(scaling, min(1, max(preset.zoom, SMALL_CLASS_SIDE / smallest)))
    scales = scales_of(scaling, picture_sizes)
    seen = _scaled(objects, scales)
    small, median, large = np.quantile(_sides(seen), [0.1, 0.5, 0.9])
    width, height = (picture_sizes * scales[:, None]).mean(axis=0)
    crop = max(MIN_CROP, round_up(int(max(CONTEXT * median, _longest(seen))), UNIT))
    if crop**2 > width * height / 2:  # it would save too little
        crop = 0
    cells, nms_iou = _cells(seen, small, large), _nms_iou(objects)
    own_median = np.median(_sides(objects))
    choices = {
        "data.image_size": Choice(
            scaling.image_size,
            f"the median object, of {own_median:.0f} px, becomes {median:.0f} px",
        ),
        "data.min_scale": Choice(
            scaling.min_scale,
            "larger pictures show more of the scene, so all get this scale"
            if scaling.min_scale
            else "objects grow with their pictures, so all get the same long side",
        ),
        "model.grid_size": Choice(
            cells if cells[1:] else cells[0],
            f"most objects are {small:.0f} to {large:.0f} px there",
        ),
        "model.anchors": Choice("auto", "fitted to the training boxes"),
        "train.crop_size": Choice(
            crop,
            f"it holds 95% of the objects, and pictures are about {width:.0f} x {height:.0f}"
            if crop
            else "whole pictures, since the objects fill much of them",
        ),
        **(CROP_RECIPE if crop else WHOLE_RECIPE),
        **(EVERY_SIZE_RECIPE if crop and cells[1:] and preset.overfits else NO_MOSAIC),
        "detect.nms_iou": nms_iou,
    }
    return Plan(scaling, crop, choices | preset.choices)


def scales_of(scaling: Scaling, picture_sizes: Array) -> Array:
    return np.array([scaling.scales(size)[-1] for size in picture_sizes.tolist()])


def _scaling(objects: Truth, long_sides: Array) -> Scaling:
    """One long side for all pictures, or one scale, whichever leaves the objects more alike."""
    own = long_sides[objects.images]
    typical = float(np.median(own))
    as_typical = _scaled(objects, typical / long_sides)
    scale = _scale(as_typical)
    spread, spread_as_typical = (np.log(_sides(one)).std() for one in (objects, as_typical))
    is_scene = np.median(_sides(objects) / own) < FRAMED_OBJECT
    if scale * typical <= MAX_IMAGE_SIZE and not (is_scene and spread < 0.95 * spread_as_typical):
        return Scaling(image_size=_image_size(scale, typical))
    scale = float(f"{_scale(objects):.2g}")
    smallest = min(MAX_IMAGE_SIZE, scale * long_sides.min())
    return Scaling(image_size=max(MIN_IMAGE_SIZE, int(smallest // UNIT * UNIT)), min_scale=scale)


def _zoomed(scaling: Scaling, zoom: float) -> Scaling:
    image_size = int(zoom * scaling.image_size // UNIT * UNIT)
    return Scaling(image_size=image_size, min_scale=float(f"{zoom * scaling.min_scale:.2g}"))


def _scale(objects: Truth) -> float:
    """Enough for the usual object and the smallest class, while the large ones fit a crop."""
    median, longest = np.median(_sides(objects)), _longest(objects)
    for_usual = min(median.clip(*MEDIAN_SIDES) / median, USUAL_CROP / longest)
    for_smallest = min(SMALL_CLASS_SIDE / _smallest_class(objects), MAX_CROP / longest)
    scale = float(min(max(for_usual, for_smallest), MAX_ENLARGING))
    return 1.0 if abs(scale - 1) < NEARLY else scale


def _image_size(scale: float, long_side: float) -> int:
    side = max(scale * long_side, min(long_side, ROOMY_IMAGE_SIZE), MIN_IMAGE_SIZE)
    return int(side // UNIT * UNIT)


def _cells(objects: Truth, small: float, large: float) -> list[int]:
    def from_finest(finest: int) -> list[int]:
        return [
            cell for cell in CELLS if cell == finest or finest < cell < 2 * large / CELLS_PER_OBJECT
        ]

    suitable = [from_finest(cell) for cell in reversed(CELLS) if small >= CELLS[cell]]
    for cells in suitable:
        misses = out_of_reach(objects, build_grids(cells, "auto", sizes(objects.boxes)))
        if misses[SHARED_SLOT] <= CROWDED * len(objects):
            break
    return cells


def _nms_iou(objects: Truth) -> Choice:
    """Above the overlap of nearly all neighbours of one class, which NMS would take for one."""
    overlaps = []
    for index in range(0, len(objects), len(objects) // 2000 + 1):
        others = objects.in_image(objects.images[index])
        boxes = others.boxes[others.labels == objects.labels[index]]
        intersection, union = intersection_and_union(objects.boxes[index], boxes.T)
        overlaps.append(np.sort(np.append(intersection / union, 0))[-2])  # the last is itself
    most = float(np.quantile(overlaps, 0.99))
    value = float(np.clip(np.ceil(20 * most + 1) / 20, 0.4, 0.6))
    return Choice(value, f"99% of the boxes overlap another of their class by {most:.2f} or less")


def _scaled(objects: Truth, scales: Array) -> Truth:
    """By a factor for each picture."""
    return replace(objects, boxes=objects.boxes * scales[objects.images, None])


def _smallest_class(objects: Truth) -> float:
    """Its median side."""
    sides, counts = _sides(objects), np.bincount(objects.labels)
    common = np.flatnonzero(counts >= min(MIN_CLASS_OBJECTS, counts.max()))
    return float(min(np.median(sides[objects.labels == label]) for label in common))


def _sides(objects: Truth) -> Array:
    return np.sqrt(sizes(objects.boxes).prod(axis=1))


def _longest(objects: Truth) -> float:
    """The long side of a large object."""
    return float(np.quantile(sizes(objects.boxes).max(axis=1), 0.95))

"""Params that suit a dataset, from its labels alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo.config.data import DataParams
from yolo.config.networks.yolo import YoloParams
from yolo.config.settings import load_settings
from yolo.core.boxes import Truth
from yolo.core.reach import ACCEPTABLE, best_setting
from yolo.data.classes import choose_classes
from yolo.data.selection import select
from yolo.data.sources import open_source
from yolo.data.splits import choose_splits
from yolo.errors import UserError, listing

IMAGE_SIZES = (256, 384, 512, 640)  # a larger one is the user's choice to pay for


def suggest_params(source: Path) -> dict[str, object]:
    """Every class and object, at the smallest size and on the coarsest grid that reach them."""
    params = DataParams(classes=[], min_area=0)
    with open_source(source, load_settings()) as dataset:
        splits = choose_splits(dataset, params)
        classes = choose_classes(dataset, splits, params)
        train = select("train", splits["train"], classes, params)
    annotations = [
        (image, box.label, *np.divide(box[1:5], chosen.frame * 2))
        for image, chosen in enumerate(train.chosen)
        for box in chosen.boxes
        if chosen.frame and not box.crowd
    ]
    if not annotations:
        raise UserError(f"{source}: no usable training box. {listing(train.faults, 5, '; ')}")
    table = np.array(annotations)
    images, labels = table[:, :2].astype(int).T
    objects = Truth(images, labels, table[:, 2:], np.zeros(len(table), dtype=bool))

    good_enough = ACCEPTABLE * len(objects)
    # Enlarging pictures past their own size would show nothing more.
    own_size = np.median([max(chosen.frame) for chosen in train.chosen if chosen.frame])
    for size in [size for size in IMAGE_SIZES if size <= max(own_size, IMAGE_SIZES[0])]:
        scaled = replace(objects, boxes=objects.boxes * size)
        missed, cells, anchors = best_setting(scaled, size, YoloParams(anchors="auto"), good_enough)
        if missed <= good_enough:
            break
    return {
        "classes": [classes.names[label] for label in np.unique(labels)],
        "min_area": 0,
        "image_size": size,
        "grid_size": cells if cells[1:] else cells[0],
        "anchors": anchors,
    }

"""Choosing a split's images and boxes, and repairing the boxes. No pixels are read."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import numpy as np

from yolo.config.data import DataParams
from yolo.core.boxes import Truth
from yolo.core.pictures import BadPicture, read_header
from yolo.data.classes import Classes
from yolo.data.dataset import Annotation, LabelledImage
from yolo.data.splits import seeded_rank
from yolo.data.summary import ClassCounts, SplitCounts
from yolo.errors import UserError, listing

ROUNDING = 0.05  # pixels past the edge that are not worth reporting
THINNEST = 2e-5  # of the image's side; a thinner box would round to nothing


class Box(NamedTuple):
    label: int
    x1: float
    y1: float
    x2: float
    y2: float
    area: float
    crowd: bool  # an ignore region: a crowd, or an object under the cutoff


class Chosen(NamedTuple):
    image: LabelledImage
    frame: tuple[int, int] | None  # the width and height that the boxes refer to
    boxes: list[Box]
    unlabelled: tuple[int, ...] = ()  # the labels that its part does not list

    @property
    def has_object(self) -> bool:
        return not all(box.crowd for box in self.boxes)


@dataclass
class Selection:
    chosen: list[Chosen]
    counts: SplitCounts
    areas: list[list[float]]  # for each class, in the original images, before the cutoff
    faults: list[str]
    left_out: dict[str, list[LabelledImage]] = field(default_factory=lambda: defaultdict(list))

    def skip(self, image: LabelledImage, fault: str) -> None:
        self.faults.append(fault)
        self.left_out["the picture cannot be used (data.skip_bad_images)"].append(image)


def select(
    split: str, images: list[LabelledImage], classes: Classes, params: DataParams
) -> Selection:
    counts = SplitCounts(split, len(images), [ClassCounts(name) for name in classes.names])
    selection = Selection([], counts, [[] for _ in classes.names], [])
    backgrounds = []
    for image in images:
        counts.images_without_annotations += not image.annotations
        counts.images_unlabelled += not image.has_labels
        unlabelled = classes.unlabelled(image.listed)
        if len(unlabelled) == len(classes.names):
            selection.left_out["its class list has none of data.classes"].append(image)
        elif params.keep_empty and not image.annotations:
            selection.chosen.append(Chosen(image, None, [], unlabelled))
        elif annotations := [
            annotation for annotation in image.annotations if annotation.label in classes.label_of
        ]:
            try:
                annotations = _without_repeats(annotations, classes, counts)
                chosen = _with_boxes(image, annotations, classes, params, selection)
            except BadPicture as error:
                selection.skip(image, str(error))
                continue
            if chosen.has_object:
                selection.chosen.append(chosen)
            elif len(chosen.boxes) == len(annotations):  # a dropped box may still mean an object
                backgrounds.append(chosen)
            else:
                selection.left_out["its only box is empty"].append(image)
        elif image.has_labels:
            backgrounds.append(Chosen(image, None, [], unlabelled))
        else:
            selection.left_out["no labels (data.keep_empty)"].append(image)

    limit = params.backgrounds * sum(chosen.has_object for chosen in selection.chosen)
    kept = int(min(round(limit, 6), len(backgrounds)))
    backgrounds = shuffled(backgrounds, params) if kept else backgrounds
    counts.backgrounds_left_out = len(backgrounds) - kept
    selection.chosen += backgrounds[:kept]
    selection.left_out["over data.backgrounds"] = [chosen.image for chosen in backgrounds[kept:]]
    # By name, so that the order of the label files changes nothing.
    selection.chosen.sort(key=lambda chosen: (chosen.image.base_name, chosen.image.name))
    return selection


def truth_of(chosen: list[Chosen]) -> Truth:
    """Their boxes, in the pixels of their frames. At least one has a box."""
    table = np.array([(n, *box) for n, entry in enumerate(chosen) for box in entry.boxes])
    images, labels = table[:, :2].astype(int).T
    return Truth(images, labels, table[:, 2:6], table[:, 7].astype(bool))


def shuffled(chosen: list[Chosen], params: DataParams) -> list[Chosen]:
    """New images take places among the others, and leave their order as it was."""
    seed = f"{params.split_seed}/sample"  # independent of which images are held out
    return sorted(
        chosen, key=lambda entry: (seeded_rank(entry.image.base_name, seed), entry.image.name)
    )


def _without_repeats(
    annotations: list[Annotation], classes: Classes, counts: SplitCounts
) -> list[Annotation]:
    if len(annotations) == 1:
        return annotations
    distinct: dict[object, Annotation] = {}
    for box in annotations:
        label = classes.label_of[box.label]
        key = (label, box.x1, box.y1, box.x2, box.y2, box.crowd) if box.x1 != box.x2 else id(box)
        if distinct.setdefault(key, box) is not box:
            counts.classes[label].repairs["repeated_boxes_dropped"] += 1
    return list(distinct.values())


def _with_boxes(
    image: LabelledImage,
    annotations: list[Annotation],
    classes: Classes,
    params: DataParams,
    selection: Selection,
) -> Chosen:
    counts, boxes = selection.counts.classes, []
    frame = _frame(image, params, selection.counts)
    for annotation in annotations:
        label = classes.label_of[annotation.label]
        box = _repaired(annotation, label, frame, image.fractions, counts[label])
        if box and box.crowd and not params.crowds_are_objects:
            boxes.append(box)
            counts[label].crowds += 1
        elif box:
            selection.areas[label].append(box.area)
            is_small = box.area <= params.min_area
            counts[label].under_cutoff += is_small
            boxes.append(Box(*box[:-1], is_small))
    return Chosen(image, frame, boxes, classes.unlabelled(image.listed))


def require_boxes(train: Selection, val: Selection, params: DataParams) -> None:
    """Every class needs a training box, and the scored split needs any."""

    def labels(selection: Selection) -> set[int]:
        return {box.label for chosen in selection.chosen for box in chosen.boxes if not box.crowd}

    def refuse(what: str, selection: Selection, empty: list[int]) -> None:
        areas, counts = selection.areas, selection.counts.classes
        lines = [f"  {counts[n].name}: {_describe(selection, n, params)}" for n in empty]
        title, advice = f"no usable {what} box for:", "Mend the labels, or change data.classes."
        if any(areas[label] and max(areas[label]) <= params.min_area for label in empty):
            title = (
                f"no usable {what} box has an area over data.min_area ({params.min_area:g}) for:"
            )
            advice = "Lower data.min_area (0 keeps all), or change data.classes."
        raise UserError("\n".join([title, *lines, advice]))

    every = set(range(len(train.areas)))
    if untrained := every - labels(train):
        refuse("train", train, sorted(untrained))
    if not labels(val):
        refuse(params.val_split, val, sorted(every))


def _describe(selection: Selection, label: int, params: DataParams) -> str:
    areas, counts = selection.areas[label], selection.counts.classes[label]
    if not areas or max(areas) > params.min_area:
        faults = selection.faults
        causes = {
            "boxes are empty or outside their picture": counts.repairs["empty_boxes_dropped"],
            "boxes are crowds": counts.crowds,
            f"pictures were skipped, such as {listing(faults[:1])}": len(faults),
        }
        found = [f"{count} {cause}" for cause, count in causes.items() if count]
        return "; ".join(found) or f"none of the {selection.counts.images} pictures has one"
    return (
        f"{len(areas)} boxes, areas from {min(areas):.0f} to {max(areas):.0f}, "
        f"median {median(areas):.0f}"
    )


def _frame(image: LabelledImage, params: DataParams, counts: SplitCounts) -> tuple[int, int]:
    if image.size and params.wrong_size != "keep":
        return image.size
    found = image.find()
    header = read_header(found.path, found.name)
    if image.size == header.stored:
        return header.stored
    if image.size and image.size != header.upright:
        counts.repairs["wrong_declared_sizes_replaced"] += 1
    return header.upright


def _repaired(
    annotation: Annotation, label: int, frame: tuple[int, int], fractions: bool, counts: ClassCounts
) -> Box | None:
    width, height = frame
    x1, y1, x2, y2 = annotation.x1, annotation.y1, annotation.x2, annotation.y2
    if fractions:
        x1, y1, x2, y2 = x1 * width, y1 * height, x2 * width, y2 * height
    swapped = x2 < x1 or y2 < y1
    if swapped:
        (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
    overhang = max(-x1, -y1, x2 - width, y2 - height)
    if overhang > 0:
        x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
    if not (x2 - x1 > THINNEST * width and y2 - y1 > THINNEST * height):
        counts.repairs["empty_boxes_dropped"] += 1
        return None

    area = round((x2 - x1) * (y2 - y1), 4)  # fractions must not tip a box over the cutoff
    if annotation.repair:
        counts.repairs[annotation.repair] += 1
    if swapped:
        counts.repairs["corners_swapped"] += 1
    if overhang > ROUNDING:
        counts.repairs["boxes_clipped"] += 1
    if annotation.area is not None and 0 < annotation.area < math.inf:
        area = min(area, annotation.area) if overhang > ROUNDING else annotation.area
    elif annotation.area is not None:
        counts.repairs["areas_computed"] += 1
    return Box(label, x1, y1, x2, y2, area, annotation.crowd)

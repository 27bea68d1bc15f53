"""Several label files for one picture: a copy, other classes, or a conflict."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from yolo.core.boxes import Array
from yolo.core.pictures import BadPicture, read_header
from yolo.data.account import REPEATED, record
from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault, LabelledImage
from yolo.data.folder.label_sets import LabelSet
from yolo.data.split_names import TRAINVAL
from yolo.utils.text import name_key

TOLERANCE = 2  # pixels: converters round, and VOC counts from 1
KEEP_ONE = f"Merge them, or list all but one under `ignore` in {LAYOUT_FILE}"


class Placed(NamedTuple):
    split: str | None
    image: LabelledImage


def without_repeats(placed: list[Placed], labels: LabelSet, dataset: Dataset) -> list[Placed]:
    """One entry for a picture in each split. One of no split, or of trainval, yields to others."""

    def group_of(image: LabelledImage) -> str:
        return labels.place_of(image.origins[0])

    classes: dict[str, set[str]] = defaultdict(set)

    def have_other_classes(first: LabelledImage, second: LabelledImage) -> bool:
        """Each class was labelled by itself, and not renamed in a second version."""
        if not classes:
            for _, image in placed:
                classes[group_of(image)].update(name_key(box.label) for box in image.annotations)
        corners = {(box.x1, box.y1, box.x2, box.y2) for box in first.annotations}
        return (
            classes[group_of(first)].isdisjoint(classes[group_of(second)])
            and corners.isdisjoint((box.x1, box.y1, box.x2, box.y2) for box in second.annotations)
            and (first.size, first.fractions) == (second.size, second.fractions)
        )

    keys = [image.file or id(image) for _, image in placed]
    entries = Counter(keys)
    kept = [entry for entry, key in zip(placed, keys, strict=True) if entries[key] == 1]
    shared = [entry for entry, key in zip(placed, keys, strict=True) if entries[key] > 1]
    by_path: dict[str, list[Placed]] = {}
    conflicts: dict[tuple[str | None, str, str], list[str]] = defaultdict(list)
    for entry in sorted(shared, key=lambda entry: (entry.split is None, entry.split == TRAINVAL)):
        split, image = entry
        earlier = by_path.setdefault(image.path, [])
        yields = split in (None, TRAINVAL)
        rival = next((one for one in earlier if yields or one.split == split), None)
        if rival and rival.image is image:
            continue
        # Two entries of one table are found out with their picture, if it is needed.
        if not rival or rival.image.origins == image.origins:
            earlier.append(entry)
            kept.append(entry)
        elif same_labels(rival.image, image) and (rival.split != split or not labels.is_table):
            record(dataset.fates, [image], False, REPEATED)
        elif rival.split == split and have_other_classes(rival.image, image):
            rival.image.annotations += image.annotations
            rival.image.origins += image.origins
            rival.image.also_lists(image.listed)
            dataset.repairs["label_files_of_one_picture_merged"] += 1
        else:
            first, second = rival.image.origins[0], image.origins[0]
            both = f"{first}, {second}: both label {image.path}"
            conflicts[rival.split, group_of(rival.image), group_of(image)].append(both)
    for (split, *_), (first, *rest) in conflicts.items():
        text = f"{first}, and {len(rest)} more pictures have two label files" if rest else first
        dataset.faults.append(Fault(split, text, KEEP_ONE))
    return kept


def same_labels(first: LabelledImage, second: LabelledImage) -> bool:
    """Whether they have the same objects, in any format. YOLO's bare numbers fit any name."""
    objects = [[box for box in image.annotations if not box.crowd] for image in (first, second)]
    if objects[0] == objects[1] and first.fractions == second.fractions:
        return True
    if not all(objects):
        return False
    try:
        size = first.size or second.size or read_header(*first.find()[:2]).upright
    except BadPicture:
        return len(objects[0]) == len(objects[1])

    def corners(image: LabelledImage, index: int) -> Array:
        boxes = np.array([(box.x1, box.y1, box.x2, box.y2) for box in objects[index]])
        return (boxes * (size * 2) if image.fractions else boxes).clip(0, size * 2)

    ours, theirs = corners(first, 0), corners(second, 1)
    keys = [[name_key(box.label) for box in boxes] for boxes in objects]
    names, yolo_keys = np.array(keys[1]), keys[second.fractions]
    is_numbered = first.fractions != second.fractions and "".join(yolo_keys).isdigit()
    matched = np.zeros(len(theirs), dtype=bool)
    for box, key in zip(ours, keys[0], strict=True):
        is_same = (np.abs(theirs - box).max(axis=1) <= TOLERANCE) & (is_numbered | (names == key))
        if not is_same.any():
            return False
        matched |= is_same
    return bool(matched.all())

"""COCO JSON, as COCO, CVAT, Label Studio, FiftyOne and Roboflow lay it out."""

import mmap
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from yolo.data.dataset import (
    Annotation,
    Dataset,
    Found,
    LabelledImage,
    declared_size,
    split_named_in,
)
from yolo.data.formats.layout import LAYOUT_FILE, Layout, Part
from yolo.data.tree import FileTree, base_of, folder_of, joined, slashed, without_suffix
from yolo.errors import UserError, listing
from yolo.utils.text import MAX_TEXT_BYTES, check_size, read_text, tidy

USUAL_NAMES = re.compile(r"instances_.*\.json|.*\.coco\.json", re.IGNORECASE)
OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
SEARCH_DEPTH = 4

Id = int | float | str


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    area: float | None = None
    iscrowd: bool | float | None = None
    segmentation: msgspec.Raw = msgspec.Raw()  # most of the file; parsed only if there is no bbox


class _Instances(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def discover(tree: FileTree) -> Layout | None:
    candidates = [name for name in tree.ending(".json") if name.count("/") < SEARCH_DEPTH]
    files = [name for name in candidates if USUAL_NAMES.fullmatch(base_of(name))] or [
        name
        for name in candidates
        if not base_of(name).startswith(OTHER_TASKS) and _looks_like_coco(tree.root / name)
    ]
    by_split: dict[str, list[str]] = {}
    for name in files:
        by_split.setdefault(split_named_in(name) or "train", []).append(name)
    for split, names in by_split.items():
        if len(names) > 1:
            raise UserError(
                f"{tree.root}: the {split} split could be any of {listing(names)}; "
                f"say which in {LAYOUT_FILE} (see docs/datasets.md)"
            )
    splits = {split: [Part(annotations=names[0])] for split, names in by_split.items()}
    return Layout(format="coco", splits=splits) if splits else None


def read(tree: FileTree, layout: Layout) -> Dataset:
    dataset = Dataset()
    for split in sorted(layout.splits, key=lambda split: split != "train"):
        for part in layout.splits[split]:
            name = str(part.annotations)
            folders = [part.images] if part.images else _usual_image_folders(tree, name)
            path = tree.root / name
            add_instances(dataset, split, read_text(path), path, tree.finder(folders, split))
    return dataset


def add_instances(
    dataset: Dataset, split: str, text: str, origin: object, finder: Callable[[str], Found]
) -> None:
    """Add one JSON file's images to a split. Annotation ids are not needed, so not read."""
    try:
        instances = msgspec.json.decode(text, type=_Instances, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{origin}: not COCO annotations: {error}") from None

    labels: dict[Id, str] = {}
    for category in instances.categories:
        if not (name := tidy(str(category.name))):
            raise UserError(f"{origin}: the category with id {category.id} has no name")
        if labels.setdefault(_id(category.id), name) != name:
            raise UserError(f"{origin}: two categories have the id {category.id}")
    dataset.classes += labels.values()

    by_name: dict[str, LabelledImage] = {}
    by_id: dict[Id, LabelledImage] = {}
    for entry in instances.images:
        name, size = slashed(entry.file_name), declared_size(entry.width, entry.height)
        if name in by_name:
            dataset.repairs["repeated_image_entries_merged"] += 1
        image = by_name.setdefault(name, LabelledImage(name, finder, [], size))
        if (other := by_id.setdefault(_id(entry.id), image)) is not image:
            raise UserError(f"{origin}: {other.name} and {name} both have the id {entry.id}")
    dataset.splits.setdefault(split, []).extend(by_name.values())

    for annotation in instances.annotations:
        label, owner = labels.get(_id(annotation.category_id)), by_id.get(_id(annotation.image_id))
        if label is None:
            raise UserError(
                f"{origin}: category_id {annotation.category_id} is not among the categories"
            )
        if owner is None:
            dataset.repairs["annotations_of_unlisted_images_dropped"] += 1
            continue
        try:
            x, y, width, height = annotation.bbox or _polygon_box(annotation.segmentation)
        except ValueError:
            raise UserError(
                f"{origin}: an annotation of {owner.name} has no bbox of 4 numbers and no polygon"
            ) from None
        owner.annotations.append(
            Annotation(
                label, x, y, x + width, y + height, annotation.area or 0, bool(annotation.iscrowd)
            )
        )


def _id(value: Id) -> Id:
    if isinstance(value, str) and (number := re.fullmatch(r"\s*(-?\d{1,30})(\.0*)?\s*", value)):
        return int(number[1])
    return value


def _polygon_box(segmentation: msgspec.Raw) -> tuple[float, ...]:
    polygons = msgspec.json.decode(segmentation, type=list[list[float]], strict=False)
    xs, ys = ([value for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _looks_like_coco(path: Path) -> bool:
    size = path.stat().st_size
    check_size(path, size, MAX_TEXT_BYTES)
    if not size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        keys = ('"images"', '"categories"', '"annotations"')
        return any(
            all(content.find(key.encode(encoding)) >= 0 for key in keys)
            for encoding in ("utf-8", "utf-16-le")
        )


def _usual_image_folders(tree: FileTree, annotations: str) -> list[str]:
    beside = folder_of(annotations)
    subset = without_suffix(base_of(annotations)).removeprefix("instances_")
    places = [
        joined(start, below)
        for below in (subset, f"images/{subset}", ".", "images", "data")
        for start in (beside, folder_of(beside))
    ]
    return [place for place in dict.fromkeys(places) if place in tree.folders]

"""Reading a dataset folder: list it, pair labels with pictures, and place them in splits."""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault, refuse
from yolo.data.folder import class_lists
from yolo.data.folder.format_choice import choose_set
from yolo.data.folder.inventory import Inventory
from yolo.data.folder.label_sets import LabelSet, read_set
from yolo.data.folder.layout import FORMATS, Layout, read_layout
from yolo.data.folder.pairing import Pictures
from yolo.data.folder.parts import join, move_into, outside_parts, trees_by_format
from yolo.data.folder.placement import place
from yolo.data.formats.geometry import NO_AREA
from yolo.data.split_names import split_named_in
from yolo.data.tree import FileTree, base_of
from yolo.errors import UserError, listing
from yolo.utils.text import name_key, tidy

CONVERT = (
    "Export such labels as COCO, YOLO, Pascal VOC, LabelMe, or a CSV with the header "
    f"file,class,x1,y1,x2,y2; or list them under `ignore` in {LAYOUT_FILE}"
)


def read_folder(root: Path) -> Dataset:
    """Faults are only collected, since they matter only in the splits that a run uses."""
    tree = FileTree(root)
    layout = read_layout(tree)
    if layout.parts:
        return _read_parts(tree, layout)
    inventory, sets = _read_labels(tree, layout)
    _require_effect(inventory, sets)
    if sets[1:] and (trees := trees_by_format(inventory, sets)):
        return join([_read_dataset(*_read_labels(part, layout)) for part in trees])
    return _read_dataset(inventory, sets)


def _read_parts(tree: FileTree, layout: Layout) -> Dataset:
    fates, parts = outside_parts(tree, layout), []
    for folder in layout.parts:
        try:
            parts.append(read_folder(tree.root / folder))
        except UserError as error:
            is_named = str(error).startswith(str(tree.root / folder))
            raise UserError(error if is_named else f"{folder}: {error}") from None
        move_into(folder, parts[-1], Pictures(tree, []).find)
    dataset = join(parts)
    dataset.fates |= fates
    dataset.has_ordered_parts = len(parts) > 1 or parts[0].has_ordered_parts
    return dataset


def _read_labels(tree: FileTree, layout: Layout) -> tuple[Inventory, list[LabelSet]]:
    inventory = Inventory(tree, layout)
    sets = [read_set(inventory, format) for format in FORMATS if inventory.files[format]]
    return inventory, [labels for labels in sets if labels.files or labels.fault]


def _require_effect(inventory: Inventory, sets: list[LabelSet]) -> None:
    """A setting that is passed over leaves its author believing that it holds."""
    tree, formats = inventory.tree, [labels.format for labels in sets]
    for key in ("names", "rows"):
        if getattr(inventory.layout, key) and formats and "yolo" not in formats:
            raise UserError(
                f"{tree.root / LAYOUT_FILE}: {key}: is only for YOLO labels, and these are "
                f"{FORMATS[formats[0]]}. To rename classes, use data.merge in params.yaml"
            )
    if nested := [name for name in inventory.files["descriptor"] if base_of(name) == LAYOUT_FILE]:
        raise UserError(
            f"{listing(nested, 3)}: has no effect there. List the dataset's folders under `parts` "
            f"in {tree.root / LAYOUT_FILE}, or this file under `ignore`"
        )


def _read_dataset(inventory: Inventory, sets: list[LabelSet]) -> Dataset:
    dataset = Dataset(fates=inventory.fates, absent=frozenset(map(tidy, inventory.layout.absent)))
    for name in inventory.files["unknown labels"]:
        text = f"{name}: boxes in a format that is not read"
        dataset.faults.append(Fault(split_named_in(name), text, CONVERT))
    if not sets:
        refuse(dataset.faults)
        raise UserError(_not_recognised(inventory.tree.root, len(inventory.pictures.names)))

    labels = choose_set(sets, dataset)
    if labels.fault:
        raise UserError(labels.fault)
    _add_classes(labels, inventory, dataset)
    place(labels, inventory, dataset)
    _add_faults(labels, inventory, dataset)
    return dataset


def _add_classes(labels: LabelSet, inventory: Inventory, dataset: Dataset) -> None:
    """In the order of the training labels' lists, or by name where a format has none."""
    unlisted: dict[str, None] = {}
    listed_by = cache(dataset.absent.union)  # one set for all the files that share a list
    in_train = {part.annotations for part in inventory.layout.splits.get("train", [])}
    for file in sorted(
        labels.files, key=lambda file: (file.name not in in_train, labels.split_of(file) != "train")
    ):
        dataset.add_classes(file)
        if file.classes and (labels.format != "yolo" or labels.name_sources):
            listed = listed_by(tuple(file.classes))
            for image in file.images:
                image.listed = listed
        if file.classes is None:
            boxes = (box for image in file.images for box in image.annotations)
            unlisted |= dict.fromkeys(box.label for box in boxes if box.repair != NO_AREA)
    dataset.classes += sorted(unlisted, key=name_key)
    for name in inventory.files["class list"] if unlisted else ():
        with suppress(UserError):  # it only tells `a` from `A`, and what a part lists
            names = class_lists.from_text(name, inventory.tree.text(name)).names.values()
            dataset.class_lists.append([*map(tidy, names)])
    for name in labels.name_sources:
        inventory.use(name, "class names")
    if labels.format == "yolo" and not labels.name_sources:
        dataset.is_numbered = bool(dataset.classes)
        dataset.notes.append("No file names the classes, so their numbers do.")
    described = [
        [name for _, text in sorted(one.names.items()) if (name := tidy(text))]
        for one in labels.descriptors
        if one.names
    ]
    if labels.format == "yolo" and len({*map(tuple, dataset.class_lists + described)}) > 1:
        sources = listing(sorted(labels.name_sources), 5)
        dataset.notes.append(f"Class lists differ, so each label is read by the nearest: {sources}")


def _add_faults(labels: LabelSet, inventory: Inventory, dataset: Dataset) -> None:
    """A file's fault belongs to the splits that its pictures went to."""
    if not (faulty := [file for file in labels.files if file.fault]):
        return
    splits: dict[str | None, set[str | None]] = defaultdict(set)
    for split, part in inventory.layout.split_parts:
        splits[part.annotations].add(split)
    for split, images in dataset.splits.items():
        for origin in {origin for image in images for origin in image.origins}:
            splits[origin].add(split)
    dataset.faults[:0] = [
        Fault(split, file.fault)
        for file in faulty
        for split in sorted(splits[file.name], key=str)
        or ([] if file.images else [labels.split_of(file)])
    ]


def _not_recognised(root: Path, pictures: int) -> str:
    return (
        f"{root}: no labels recognised, beside {pictures} pictures. Looked for:\n"
        "  COCO: a .json file with `images`, `annotations` and `categories`\n"
        "  YOLO: a .txt file for each picture, with rows of `class x y width height`\n"
        "  Pascal VOC: .xml files with an <annotation> root\n"
        "  LabelMe or AnyLabeling: .json files with `shapes`\n"
        "  CSV: a header with file, class, x1, y1, x2 and y2\n"
        f"To name the parts yourself, write {root / LAYOUT_FILE}:\n"
        "  format: coco  # or yolo, voc, labelme, csv\n"
        "  splits:\n"
        "    train: {annotations: labels/first.json, images: photos}\n"
        "    val: {annotations: labels/second.json, images: photos}"
    )

"""The split that the user gave each picture of a folder: by a declaration, or by its path."""

from collections import defaultdict

from yolo.data.account import NOT_IN_LAYOUT, record
from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault, LabelledImage
from yolo.data.folder.declarations import Declarations
from yolo.data.folder.inventory import Inventory
from yolo.data.folder.label_sets import LabelSet
from yolo.data.folder.path_splits import PathSplits
from yolo.data.folder.repeats import Placed, without_repeats
from yolo.data.folder.unlabelled import place_unlabelled
from yolo.data.split_names import TRAINVAL, split_name
from yolo.data.tree import folder_of
from yolo.errors import listing

ADD_TO_A_SPLIT = (
    f"Put such pictures in a split, or list them under `ignore` in {LAYOUT_FILE}. A batch that is "
    "to be split by itself goes under `parts` there"
)


def place(labels: LabelSet, inventory: Inventory, dataset: Dataset) -> None:
    """Fill `dataset.splits`, with the pictures that have no labels too."""
    pictures, paired = inventory.pictures, {image.file for image in labels.images}
    unlabelled = [
        LabelledImage(name, [], file=name, finder=pictures.find)
        for name in pictures.names
        if name not in paired
    ]
    declared = Declarations(labels, unlabelled, inventory, dataset)
    paths = PathSplits(labels, dataset.classes)
    declared.read(paths)

    placed: list[Placed] = []
    for image in labels.images:
        if splits := declared.splits_for(image):
            placed += [Placed(split, image) for split in splits]
        elif declared.is_layout:
            record(dataset.fates, [image], False, NOT_IN_LAYOUT)
        else:
            named = paths.split_of(image)
            is_barred = named and image.file and declared.is_closed(named)
            placed.append(Placed(None if is_barred else named, image))
    placed = without_repeats(placed, labels, dataset)

    # What no split names is trained on only where nothing else is.
    has_train = any(split in ("train", TRAINVAL) for split, _ in placed)
    strays = defaultdict(list)
    for split, image in placed:
        if split or not has_train:
            dataset.splits.setdefault(split_name(split or "train"), []).append(image)
        elif folder_of(image.path) in declared.image_set_folders:
            record(dataset.fates, [image], False, "in no list of ImageSets")
        elif not image.file and not labels.is_table:  # it will be named as a missing picture
            dataset.splits.setdefault("train", []).append(image)
        else:
            strays[labels.place_of(image.origins[0])].append(image.path)
    for where, names in strays.items():
        text = f"{where} labels {len(names)} pictures that are in no split: {listing(names, 3)}"
        dataset.faults.append(Fault(None, text, ADD_TO_A_SPLIT))
    for split, name in declared.unresolved.items():
        if not (has_train if split_name(split) == "train" else split in dataset.splits):
            dataset.faults.append(Fault(split, f"{name} names no picture of the dataset"))
    place_unlabelled(unlabelled, declared, paths, dataset)

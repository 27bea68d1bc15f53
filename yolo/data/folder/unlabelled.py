"""Pictures without labels join a split, to be counted there and for `data.keep_empty`."""

from collections import defaultdict

from yolo.core.pictures import SUFFIXES
from yolo.data.account import record
from yolo.data.dataset import Dataset, LabelledImage
from yolo.data.folder.declarations import Declarations
from yolo.data.folder.path_splits import PathSplits
from yolo.data.split_names import TRAINVAL, only_names_a_split, split_name
from yolo.data.tree import folder_of, stem_of


def place_unlabelled(
    images: list[LabelledImage], declared: Declarations, paths: PathSplits, dataset: Dataset
) -> None:
    if not images:
        return
    in_folder, of_stem, labelled = defaultdict(set), defaultdict(set), set(dataset.splits)
    for split, members in dataset.splits.items():
        for file in filter(None, (image.file for image in members)):
            in_folder[folder_of(file)].add(split)
            of_stem[stem_of(file)].add(split)
    has_train = bool((paths.named | declared.splits) & {"train", TRAINVAL})

    def undeclared_split(image: LabelledImage) -> str | None:
        folder, named = folder_of(image.path), split_name(paths.split_of(image) or "")
        if company := in_folder.get(folder):
            split = named if named in company else "train" if "train" in company else min(company)
            return None if declared.is_closed(split) else split
        namesakes = of_stem.get(stem_of(image.path), ())
        is_derived = named in namesakes if named else bool(namesakes)  # a mask or a drawing
        if is_derived or declared.is_layout or declared.is_closed(named):
            return None
        if named:  # `validation_plots` makes no split by itself
            is_plain = any(map(only_names_a_split, folder.split("/")))
            return named if named in labelled or is_plain else None
        return None if has_train else "train"

    for image in images:
        if not image.path.lower().endswith(SUFFIXES):
            record(dataset.fates, [image], False, "no labels, and in a format that is not read")
            continue
        given = declared.splits_of(image.path)
        splits = [split for split in given if split != TRAINVAL] or given
        for split in splits or filter(None, [undeclared_split(image)]):
            dataset.splits.setdefault(split_name(split), []).append(image)

"""Matching `data.classes` to the names that a dataset uses."""

from typing import NamedTuple

from yolo.config.data import DataParams
from yolo.data.dataset import Dataset, LabelledImage
from yolo.errors import UserError, listing
from yolo.utils.text import name_key

MAX_LISTED = 100


class Classes(NamedTuple):
    names: list[str]
    label_of: dict[str, int]  # for each of the dataset's spellings
    left_out: list[str]  # annotated in the scored split alone


def choose_classes(
    dataset: Dataset, splits: dict[str, list[LabelledImage]], params: DataParams
) -> Classes:
    annotations = (annotation for image in splits["train"] for annotation in image.annotations)
    in_train, in_val = _annotated(dataset, splits["train"]), _annotated(dataset, splits["scored"])
    if not in_train:
        raise UserError("the train split has no annotations")
    if not params.crowds_are_objects and all(annotation.crowd for annotation in annotations):
        raise UserError(
            "every training annotation has iscrowd: 1, as in some mask exports, and crowds are "
            "only regions to ignore. If each is one object, set data.crowds_are_objects: true"
        )
    present = in_val | in_train
    if absent := [name for name in params.classes if name_key(name) not in present]:
        raise UserError(
            f"data.classes: the dataset has no {listing(absent)}. Its classes are: "
            f"{listing(sorted(present.values()), MAX_LISTED)}. Use [] for all of them"
        )
    names = params.classes or list(in_train.values())
    labels = {name_key(name): label for label, name in enumerate(names)}
    return Classes(
        names,
        {name: labels[name_key(name)] for name in dataset.classes if name_key(name) in labels},
        [] if params.classes else [name for key, name in in_val.items() if key not in in_train],
    )


def _annotated(dataset: Dataset, images: list[LabelledImage]) -> dict[str, str]:
    """The first spelling of each class that has an annotation, in the dataset's order."""
    used = {annotation.label for image in images for annotation in image.annotations}
    names: dict[str, str] = {}
    for name in dataset.classes:
        if name in used:
            names.setdefault(name_key(name), name)
    return names

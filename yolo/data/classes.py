"""Matching `data.classes` to the names that a dataset uses."""

from collections.abc import Callable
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
    joined: list[list[str]]  # spellings that count as one class


def choose_classes(
    dataset: Dataset, splits: dict[str, list[LabelledImage]], params: DataParams
) -> Classes:
    train, scored = _annotated(dataset, splits["train"]), _annotated(dataset, splits["scored"])
    if not train:
        raise UserError("the train split has no annotations")
    annotations = (annotation for image in splits["train"] for annotation in image.annotations)
    if not params.crowds_are_objects and all(annotation.crowd for annotation in annotations):
        raise UserError(
            "every training annotation has iscrowd: 1, as in some mask exports, and crowds are "
            "only regions to ignore. If each is one object, set data.crowds_are_objects: true"
        )
    # Not from the scored split, which must change nothing that is trained on.
    val = scored if splits["val"] is splits["scored"] else _annotated(dataset, splits["val"])
    key = _key_of(dataset.class_lists, {*train, *val})
    in_train, in_val = _by_key(train, key), _by_key(scored, key)
    present = in_val | in_train
    if absent := [name for name in params.classes if key(name) not in present]:
        raise UserError(
            f"data.classes: the dataset has no {listing(absent)}. Its classes are: "
            f"{listing(sorted(one[0] for one in present.values()), MAX_LISTED)}. "
            "Use [] for all of them"
        )
    names = params.classes or [spellings[0] for spellings in in_train.values()]
    for spellings in _by_key(names, key).values():
        if spellings[1:]:
            raise UserError(f"data.classes: names a class twice, as {' and '.join(spellings)}")
    labels = {key(name): label for label, name in enumerate(names)}
    used = _by_key([*dict.fromkeys(train + scored)], key)
    return Classes(
        names,
        {name: labels[key(name)] for name in dataset.classes if key(name) in labels},
        [] if params.classes else [one[0] for k, one in in_val.items() if k not in in_train],
        [spellings for k, spellings in used.items() if spellings[1:] and k in labels],
    )


def _annotated(dataset: Dataset, images: list[LabelledImage]) -> list[str]:
    """The spellings that have an annotation, in the dataset's order."""
    used = {annotation.label for image in images for annotation in image.annotations}
    return [name for name in dict.fromkeys(dataset.classes) if name in used]


def _key_of(class_lists: list[list[str]], annotated: set[str]) -> Callable[[str], str]:
    """Equal for the spellings of one class. Those that one list tells apart stay apart."""
    apart = {
        key
        for names in class_lists
        for key, spellings in _by_key([*annotated.intersection(names)], name_key).items()
        if spellings[1:]
    }
    return lambda name: name if name_key(name) in apart else name_key(name)


def _by_key(names: list[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups

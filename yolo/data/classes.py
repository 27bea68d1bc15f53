"""Matching `data.classes` and `data.merge` to the names that a dataset uses."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from yolo.config.data import DataParams
from yolo.data.dataset import Dataset, LabelledImage
from yolo.errors import UserError, listing
from yolo.utils.text import name_key

MAX_LISTED = 100

Key = Callable[[str], str]  # equal for the names of one class


class Classes(NamedTuple):
    names: list[str]
    label_of: dict[str, int]  # for each of the dataset's spellings
    left_out: list[str]  # annotated in the scored split alone
    joined: list[list[str]]  # spellings that count as one class
    unlabelled: Callable[[frozenset[str] | None], tuple[int, ...]]  # from an image's `listed`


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
    targets = _merge_targets(params.merge, dataset.classes, key)

    def merged(name: str) -> str:
        return targets.get(key(name), name)

    in_train, in_val = (_by_key([*map(merged, names)], key) for names in (train, scored))
    present = in_val | in_train
    for spellings in _by_key(params.classes, key).values():
        if spellings[1:]:
            raise UserError(f"data.classes: names a class twice, as {' and '.join(spellings)}")
    # A member in data.classes stands for the class that it is merged into.
    own = {key(name): name for name in params.merge}
    wanted = [*dict.fromkeys(own.get(key(name)) or merged(name) for name in params.classes)]
    if absent := [name for name in wanted if key(name) not in present]:
        raise UserError(
            f"data.classes: the dataset has no {listing(absent)}. Its classes are: "
            f"{listing(sorted(one[0] for one in present.values()), MAX_LISTED)}. "
            "Use [] for all of them"
        )
    names = wanted or [own.get(k, spellings[0]) for k, spellings in in_train.items()]
    labels = {key(name): label for label, name in enumerate(names)}
    if idle := [name for name in params.merge if key(name) not in labels]:
        why = "is not in data.classes" if params.classes else "has no training box"
        raise UserError(f"data.merge.{idle[0]}: has no effect, since the class {why}")

    def label_of(name: str) -> int | None:
        return labels.get(key(merged(name)))

    @cache
    def unlabelled(listed: frozenset[str] | None) -> tuple[int, ...]:
        """Any one member labels a merged class, since parts may only spell it differently."""
        if listed is None:
            return ()
        return tuple(sorted(set(labels.values()).difference(map(label_of, listed))))

    used = _by_key([*dict.fromkeys(train + scored)], key)
    return Classes(
        names,
        {name: label for name in dataset.classes if (label := label_of(name)) is not None},
        [] if params.classes else [one[0] for k, one in in_val.items() if k not in in_train],
        [one for one in used.values() if one[1:] and label_of(one[0]) is not None],
        unlabelled,
    )


def _merge_targets(merge: dict[str, list[str]], classes: list[str], key: Key) -> dict[str, str]:
    """By each member's key, the class that it becomes."""
    known, targets = _by_key(classes, key), dict[str, str]()
    for spellings in _by_key([*merge], key).values():
        if spellings[1:]:
            raise UserError(f"data.merge: names a class twice, as {' and '.join(spellings)}")
    for name, members in merge.items():
        for member in members:
            if key(member) not in known:
                raise UserError(
                    f"data.merge.{name}: the dataset has no {member}. Its classes are: "
                    + listing(sorted(one[0] for one in known.values()), MAX_LISTED)
                )
            if (other := targets.setdefault(key(member), name)) != name:
                raise UserError(f"data.merge: {member} is in both {other} and {name}")
    return targets


def _annotated(dataset: Dataset, images: list[LabelledImage]) -> list[str]:
    """The spellings that have an annotation, in the dataset's order."""
    used = {annotation.label for image in images for annotation in image.annotations}
    return [name for name in dict.fromkeys(dataset.classes) if name in used]


def _key_of(class_lists: list[list[str]], annotated: set[str]) -> Key:
    """Spellings that one list tells apart stay apart."""
    apart = {
        key
        for names in class_lists
        for key, spellings in _by_key([*annotated.intersection(names)], name_key).items()
        if spellings[1:]
    }
    return lambda name: name if name_key(name) in apart else name_key(name)


def _by_key(names: list[str], key: Key) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups

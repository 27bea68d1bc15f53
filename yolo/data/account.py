"""The account of a dataset folder: every file is used, or left out for a named reason."""

from collections.abc import Iterable
from typing import NamedTuple

from yolo.data.dataset import LAYOUT_FILE, Fate, LabelledImage

PICTURES, LABELS, LISTS, OTHER = "pictures", "label files", "lists and settings", "other files"
SINGULAR = {
    PICTURES: "picture",
    LABELS: "label file",
    LISTS: "list or settings file",
    OTHER: "other file",
}

IGNORED = f"ignored in {LAYOUT_FILE}"
NOT_IN_LAYOUT = f"not what {LAYOUT_FILE} names"
REPEATED = "the same labels as in another file"


class Entry(NamedTuple):
    kind: str
    used: bool
    reason: str
    files: list[str]


def record(fates: dict[str, Fate], images: Iterable[LabelledImage], used: bool, why: str) -> None:
    """For pictures and their label files. A file that is used once stays used."""
    picture, labels = Fate(PICTURES, used, why), Fate(LABELS, used, why)
    orphan = Fate(LABELS, False, "its picture is missing")
    for image in images:
        if image.file and not fates[image.file].used:
            fates[image.file] = picture
        for name in image.origins:
            if name in fates and not fates[name].used:
                fates[name] = labels if image.file or why == IGNORED else orphan


def tally(fates: dict[str, Fate]) -> list[Entry]:
    """The used files first."""
    groups: dict[Fate, list[str]] = {}
    for name, fate in fates.items():
        groups.setdefault(fate, []).append(name)
    kinds = [PICTURES, LABELS, LISTS, OTHER]
    order = sorted(groups, key=lambda fate: (not fate.used, kinds.index(fate.kind), fate.reason))
    return [Entry(*fate, groups[fate]) for fate in order]

"""The one in-memory form that every format is read into."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from yolo.errors import UserError, listing

LAYOUT_FILE = "yolo-dvc.yaml"


class Annotation(msgspec.Struct, gc=False):
    """As the dataset gives it, faults included."""

    label: str
    x1: float
    y1: float
    x2: float
    y2: float
    area: float | None = None  # None where the format has no areas, 0 where it left one out
    crowd: bool = False
    repair: str = ""  # what the reader did to get a box


class Found(NamedTuple):
    path: Path
    name: str  # within the dataset, so the same on every machine
    moved: bool = False  # not where the labels said


class LabelledImage(msgspec.Struct, gc=False):
    name: str  # as the labels call it, with forward slashes
    annotations: list[Annotation]
    origins: tuple[str, ...] = ()  # its label files; with none, nobody said what it shows
    size: tuple[int, int] | None = None  # the declared width and height
    fractions: bool = False  # corners are fractions of the picture, not pixels
    split: str | None = None  # if the label file itself gives one
    file: str | None = None  # the picture in a dataset folder, once the two are paired
    moved: bool = False
    part: int = 0  # of a dataset of several parts, from the oldest
    listed: frozenset[str] | None = None  # the classes that its labels speak for; None is all
    finder: "Callable[[LabelledImage], Found] | None" = None

    def find(self) -> Found:
        """May download, so call it only for images that are needed."""
        assert self.finder
        return self.finder(self)

    def also_lists(self, classes: frozenset[str] | None) -> None:
        self.listed = None if self.listed is None or classes is None else self.listed | classes

    @property
    def has_labels(self) -> bool:
        return bool(self.origins)

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def path(self) -> str:
        """Where the picture is in the dataset, or would be."""
        return self.file or self.name


Splits = dict[str, list[LabelledImage]]


class LabelFile(msgspec.Struct, gc=False):
    """What a reader makes of one file. It knows nothing of the rest of the folder."""

    name: str
    images: list[LabelledImage]
    classes: list[str] | None = None  # None where they are just the names of its annotations
    repairs: dict[str, int] | None = None
    fault: str = ""


class Fault(NamedTuple):
    """It stops a run that uses its split; without a split, every run."""

    split: str | None
    text: str  # starts with the file's name
    advice: str = f"Mend such files, or list them under `ignore` in {LAYOUT_FILE}"


class Fate(NamedTuple):
    """What became of a file."""

    kind: str
    used: bool
    reason: str


@dataclass
class Dataset:
    splits: Splits = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)  # in the dataset's order, annotated or not
    class_lists: list[list[str]] = field(default_factory=list)  # each keeps its own names apart
    absent: frozenset[str] = frozenset()  # classes that no list has, and no picture shows
    is_numbered: bool = False  # YOLO labels that no list names
    has_ordered_parts: bool = False  # the user said which of its parts is the newer
    repairs: Counter[str] = field(default_factory=Counter)  # those that belong to no split
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fates: dict[str, Fate] = field(default_factory=dict)  # of each file, if it is a folder
    synthetic: bool = False
    connections: int = 0  # parallel downloads, if the images are on a server

    def add_classes(self, labels: LabelFile) -> None:
        self.repairs.update(labels.repairs)
        if labels.classes is not None and labels.classes not in self.class_lists:
            self.class_lists.append(labels.classes)
            self.classes += labels.classes


def refuse(faults: list[Fault]) -> None:
    """One error for them all, each kind followed by its way out."""
    by_advice: dict[str, dict[str, None]] = {}
    for fault in faults:
        by_advice.setdefault(fault.advice, {})[fault.text] = None
    sections = []
    for advice, texts in by_advice.items():
        is_one = len(texts) == 1
        lines = "labels would go unused or be misread:\n  " + listing(texts, 12, "\n  ")
        sections.append(f"{next(iter(texts))}. {advice}" if is_one else f"{lines}\n{advice}")
    if sections:
        raise UserError("\n".join(sections) + " (see docs/datasets.md)")


def declared_size(width: float | None, height: float | None) -> tuple[int, int] | None:
    if width and height and 1 <= width < 2**31 and 1 <= height < 2**31:
        return round(width), round(height)
    return None

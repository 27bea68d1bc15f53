"""The one in-memory form that every format is read into."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "eval"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Annotation(msgspec.Struct, gc=False):
    """As the dataset gives it, faults included."""

    label: str
    x1: float
    y1: float
    x2: float
    y2: float
    area: float | None = None  # None where the format has no areas, 0 where it left one out
    crowd: bool = False


class Found(NamedTuple):
    path: Path
    name: str  # within the dataset, so the same on every machine
    moved: bool = False  # not where the labels said


class LabelledImage(msgspec.Struct, gc=False):
    name: str  # with forward slashes
    finder: Callable[[str], Found]  # may download, so call it only for images that are needed
    annotations: list[Annotation]
    size: tuple[int, int] | None = None  # the declared width and height
    fractions: bool = False  # corners are fractions of the upright picture, not pixels
    has_labels: bool = True  # false without a label file, where nobody said what it shows

    def find(self) -> Found:
        return self.finder(self.name)

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]


@dataclass
class Dataset:
    splits: dict[str, list[LabelledImage]] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)  # in the dataset's order, annotated or not
    repairs: Counter[str] = field(default_factory=Counter)  # those that belong to no split
    synthetic: bool = False
    connections: int = 0  # parallel downloads, if the images are on a server


def split_named_in(path: str) -> str | None:
    """`train`, `val` or `test`, from the last word of a path that means one of them."""
    words = reversed(re.findall("[a-z]+", path.lower()))
    return next((_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS), None)


def split_name(name: str) -> str:
    """`val` for `Valid` and the like. Other names stay."""
    return _SPLIT_WORDS.get(name.lower(), name)


def declared_size(width: float | None, height: float | None) -> tuple[int, int] | None:
    if width and height and 1 <= width < 2**31 and 1 <= height < 2**31:
        return round(width), round(height)
    return None

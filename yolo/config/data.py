"""The `data` section of params.yaml."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator

from yolo.config.fields import MAX_IMAGE_SIZE, MAX_SCALE, Flag, Name, Seed
from yolo.config.schema import Schema
from yolo.utils.text import tidy


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


Members = Annotated[list[Name], Field(min_length=1), BeforeValidator(as_list)]


class DataParams(Schema):
    source: Name = "data/sample.yaml"
    classes: list[Name] = ["cat", "bus", "pizza"]
    merge: dict[Name, Members] = {}  # a class, and the dataset's classes that become it
    min_area: NonNegativeFloat = 40000
    backgrounds: NonNegativeFloat = 3
    val_split: Name = "val"
    image_size: int = Field(default=256, ge=64, le=MAX_IMAGE_SIZE)
    min_scale: float = Field(default=0, ge=0, le=MAX_SCALE)
    keep_empty: Flag = False
    skip_bad_images: Flag = False
    wrong_size: Literal["error", "rescale", "keep"] = "error"
    crowds_are_objects: Flag = False
    val_fraction: float = Field(default=0.2, gt=0, lt=1)
    split_seed: Seed = 0

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        names = [tidy(name) for name in classes]
        if len(set(names)) < len(names):  # only the dataset can say if `a` and `A` are one class
            raise ValueError("names a class twice")
        return names

    @field_validator("merge")
    @classmethod
    def _tidy(cls, merge: dict[str, list[str]]) -> dict[str, list[str]]:
        tidied = {tidy(name): list(map(tidy, members)) for name, members in merge.items()}
        if len(tidied) < len(merge):
            raise ValueError("names a class twice")
        return tidied

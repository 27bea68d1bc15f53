"""Where the parts of a dataset lie: discovered by a format, or written down by the user."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from yolo.config.schema import Schema

LAYOUT_FILE = "yolo-dvc.yaml"


class Part(Schema):
    """Paths are relative to the dataset folder."""

    annotations: str | None = None  # coco: a JSON file; yolo and voc: a folder
    images: str | None = None  # a folder
    list: str | None = None  # yolo and voc: a text file that names the split's images


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


class Layout(Schema):
    format: Literal["coco", "yolo", "voc"]
    splits: dict[str, Annotated[list[Part], BeforeValidator(_as_list)]] = Field(min_length=1)
    names: dict[int, str] = {}  # yolo: the class of each number

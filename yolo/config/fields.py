"""The value types and limits that several sections of the params share."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

MAX_IMAGE_SIZE = 4096
MAX_SCALE = 8  # of a picture's own size
MIN_SCORE = 0.001  # of any detection


def as_bool(value: object) -> object:
    """Only YAML 1.2's spellings, since DVC shows `no` and `on` as text."""
    return {"true": True, "false": False}.get(value.lower(), value) if type(value) is str else value


def null_as_empty(value: object) -> object:
    return "" if value in (None, "null", "Null", "NULL", "~") else value


def _require_bool(value: object) -> object:
    if not isinstance(flag := as_bool(value), bool):
        raise ValueError("should be true or false")
    return flag


Flag = Annotated[bool, BeforeValidator(_require_bool)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
OptionalName = Annotated[
    str, StringConstraints(strip_whitespace=True), BeforeValidator(null_as_empty)
]

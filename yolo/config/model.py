"""What every network has in the `model` section of params.yaml."""

from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from yolo.config.fields import Name, as_bool
from yolo.config.schema import Schema
from yolo.errors import UserError

MIN_CELL, MAX_CELL = 8, 64
MAX_ANCHORS = 1024
NOT_USED = "not used"

Anchors = Literal["auto"] | list[float] | list[tuple[float, float]]


class ModelParams(Schema):
    """Each network extends this in `networks/`."""

    name: str = ""
    grid_size: list[int] = Field(default=[32], min_length=1)
    anchors: Anchors = [5, 3, 1, 1 / 3, 1 / 5]
    files: Name = "weights"
    pretrained: bool | Name = True

    keeps_shape: ClassVar[bool] = False  # or else it stretches every picture to one size
    # What `auto` means in the `train` section, where it differs from TrainParams' defaults.
    recipe: ClassVar[dict[str, Any]] = {}
    # Keys that it does not follow, for a better reason than that they are another network's.
    overridden: ClassVar[dict[str, str]] = {}

    @property
    def starts_from_file(self) -> bool:
        return not isinstance(self.pretrained, bool)

    def unused(self) -> dict[str, str]:
        """Keys that have no effect, and what to show in place of their values."""
        return self.overridden | ({} if self.starts_from_file else {"pretrained": NOT_USED})

    def check_image_size(self, image_size: int) -> None:
        """Raises ValueError, which pydantic reports."""
        for cell in self.grid_size:
            if image_size % cell:
                raise ValueError(
                    f"model.grid_size: {cell} does not divide data.image_size {image_size}"
                )

    def local_file(self, key: str) -> Path:
        """The file that a key names."""
        name = Path(getattr(self, key))
        if not name.parts or name.is_absolute() or ".." in name.parts:
            raise UserError(f"model.{key}: name a file inside {self.files}, which DVC watches")
        path = self.files / name
        if not path.is_file():
            raise UserError(
                f"model.{key}: {path} does not exist. With `dvc exp run --temp` or `--queue`, "
                "make model.files an absolute path or `dvc add` the file"
            )
        return path

    @classmethod
    def refusal(cls, key: str, default: str) -> str:
        """Why a key that has no effect must be at its default."""
        name, reason = cls.model_fields["name"].default, cls.overridden.get(key, NOT_USED)
        return (
            f"model.{key}: with model.name {name} it is {reason}; "
            f"delete the key or put it back to {default}"
        )

    @field_validator("grid_size", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list) else [value]

    @field_validator("grid_size")
    @classmethod
    def _usable_cells(cls, cells: list[int]) -> list[int]:
        if not all(MIN_CELL <= cell <= MAX_CELL for cell in cells):
            raise ValueError(f"should be from {MIN_CELL} to {MAX_CELL}")
        if len(set(cells)) < len(cells):
            raise ValueError("names a size twice")
        return sorted(cells)

    @field_validator("anchors", mode="before")
    @classmethod
    def _parse_anchors(cls, value: Any) -> object:
        if value == "auto":
            return value
        if isinstance(value, list) and len(value) > MAX_ANCHORS:
            raise ValueError(f"{len(value):,} are over the limit of {MAX_ANCHORS:,}")
        try:
            if not isinstance(value, list) or not value:
                raise ValueError
            if all(isinstance(pair, list | tuple) for pair in value):
                return [(_positive(width), _positive(height)) for width, height in value]
            return [_positive(ratio) for ratio in value]
        except (ValueError, TypeError, ZeroDivisionError):
            raise ValueError(
                "should be auto, a list of positive ratios, or a list of [width, height] pairs"
            ) from None

    @field_validator("pretrained", mode="before")
    @classmethod
    def _flag_or_file(cls, value: object) -> object:
        if not isinstance(value, bool | str) or value == "":
            raise ValueError("should be true, false or a file name")
        return as_bool(value)


def _positive(value: object) -> float:
    numerator, slash, denominator = str(value).partition("/")
    number = float(numerator) / float(denominator if slash else 1)
    if not 0 < number < float("inf"):
        raise ValueError
    return number

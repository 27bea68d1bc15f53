"""The schema of params.yaml. docs/params.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from yolo.config.schema import Schema, read_yaml, validate
from yolo.errors import UserError
from yolo.utils.text import name_key, tidy

MIN_CELL, MAX_CELL = 8, 64
MAX_IMAGE = 4096
MIN_SCORE = 0.001  # of any detection

Anchors = Literal["auto"] | list[float] | list[tuple[float, float]]


def _as_bool(value: object) -> object:
    """Only YAML 1.2's spellings, since DVC shows `no` and `on` as text."""
    return {"true": True, "false": False}.get(value.lower(), value) if type(value) is str else value


def _require_bool(value: object) -> object:
    if not isinstance(flag := _as_bool(value), bool):
        raise ValueError("should be true or false")
    return flag


def _no_null(value: object) -> object:
    return "" if value in (None, "null", "Null", "NULL", "~") else value


def _positive(value: object) -> float:
    numerator, slash, denominator = str(value).partition("/")
    number = float(numerator) / float(denominator if slash else 1)
    if not 0 < number < float("inf"):
        raise ValueError
    return number


Flag = Annotated[bool, BeforeValidator(_require_bool)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
OptionalName = Annotated[str, StringConstraints(strip_whitespace=True), BeforeValidator(_no_null)]


class DataParams(Schema):
    source: Name = "data/sample.yaml"
    classes: list[Name] = ["cat", "bus", "pizza"]
    min_area: NonNegativeFloat = 40000
    backgrounds: NonNegativeFloat = 3
    val_split: Name = "val"
    image_size: int = Field(default=256, ge=64, le=MAX_IMAGE)
    keep_empty: Flag = False
    skip_bad_images: Flag = False
    wrong_size: Literal["error", "rescale", "keep"] = "error"
    crowds_are_objects: Flag = False
    val_fraction: float = Field(default=0.2, gt=0, lt=1)
    split_seed: Seed = 0

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        if len({name_key(name) for name in classes}) < len(classes):
            raise ValueError("names a class twice")
        return [tidy(name) for name in classes]


class ModelParams(Schema):
    name: Literal["yolo", "skipnet", "darknet"] = "yolo"
    grid_size: list[int] = Field(default=[32], min_length=1)
    anchors: Anchors = [5, 3, 1, 1 / 3, 1 / 5]
    backbone: Name = "mobilenetv4_conv_small.e2400_r224_in1k"
    files: Name = "weights"
    pretrained: bool | Name = True
    cfg: OptionalName = ""
    weights: OptionalName = ""
    names: OptionalName = ""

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
        try:
            if not isinstance(value, list) or not value:
                raise ValueError
            if all(isinstance(pair, list | tuple) for pair in value):
                return [(_positive(width), _positive(height)) for width, height in value]
            return [_positive(ratio) for ratio in value]
        except (ValueError, ZeroDivisionError):
            raise ValueError(
                "should be auto, a list of positive ratios, or a list of [width, height] pairs"
            ) from None

    @field_validator("pretrained", mode="before")
    @classmethod
    def _flag_or_file(cls, value: object) -> object:
        if not isinstance(value, bool | str) or value == "":
            raise ValueError("should be true, false or a file name")
        return _as_bool(value)


class AugmentParams(Schema):
    flip: Share = 0.5
    scale: float = Field(default=0.2, ge=0, lt=1)
    shift: float = Field(default=0.15, ge=0, le=0.5)
    color: Share = 0.3
    mosaic: Share = 0.0


class TrainParams(Schema):
    epochs: NonNegativeInt = 24
    batch_size: int = Field(default=16, ge=2)
    learning_rate: PositiveFloat = 0.002
    seed: Seed = 0
    optimizer: Literal["muon", "adamw", "adam", "sgd"] = "muon"
    weight_decay: NonNegativeFloat = 0.2
    schedule: Literal["cosine", "constant"] = "cosine"
    backbone_rate: NonNegativeFloat = 0.05
    frozen_stride: int = Field(default=8, ge=0, le=32)
    start_scale: float = Field(default=0.625, gt=0, le=1)
    ema: float = Field(default=0.99, ge=0, lt=1)
    augment: AugmentParams = AugmentParams()


class DetectParams(Schema):
    nms_iou: Share = 0.4
    box_voting: Flag = True
    max_detections: PositiveInt | Literal["auto"] = "auto"
    mirror: Flag = True
    clip: Flag = True


class EvaluateParams(Schema):
    threshold: Share = 0.25


class PlotParams(Schema):
    examples: int = Field(default=3, ge=1, le=12)


class Params(Schema):
    data: DataParams = DataParams()
    model: ModelParams = ModelParams()
    train: TrainParams = TrainParams()
    detect: DetectParams = DetectParams()
    evaluate: EvaluateParams = EvaluateParams()
    plot: PlotParams = PlotParams()

    @model_validator(mode="after")
    def _grids_fit(self) -> Self:
        cells, anchors, size = self.model.grid_size, self.model.anchors, self.data.image_size
        for cell in cells:
            if size % cell:
                raise ValueError(f"model.grid_size: {cell} does not divide data.image_size {size}")
        if isinstance(anchors[0], tuple) and len(anchors) < len(cells):
            raise ValueError(f"model.anchors: {len(cells)} grids need at least as many pairs")
        return self

    @model_validator(mode="after")
    def _has_a_model_to_score(self) -> Self:
        if (
            not self.train.epochs
            and isinstance(self.model.pretrained, bool)
            and not self.model.weights
        ):
            raise ValueError(
                "train.epochs: 0 only scores a model, so name one in model.pretrained or "
                "model.weights"
            )
        return self


def load_params(path: Path) -> Params:
    return validate(Params, read_yaml(path), path)

"""The `train` section of params.yaml. `auto` suits the network and the optimiser."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationInfo,
)

from yolo.config.fields import MAX_IMAGE_SIZE, Fraction, Seed
from yolo.config.schema import Schema

# Unlike Muon and AdamW, these add the decay to the gradient, so it must be far smaller.
COUPLED_WEIGHT_DECAY = {"adam": 0.0001, "sgd": 0.0005}
SGD_RATE_FACTOR = 5  # SGD does not normalise its steps


class AugmentParams(Schema):
    flip: Fraction = 0.5
    flip_vertical: Fraction = 0.0
    scale: float = Field(default=0.2, ge=0, lt=1)
    shift: float = Field(default=0.15, ge=0, le=0.5)
    color: Fraction = 0.3
    mosaic: Fraction = 0.0


class TrainParams(Schema):
    epochs: NonNegativeInt | None = None  # None is `auto`: by the numbers of objects and classes
    length: float = Field(default=1, gt=0, le=1000)  # a factor on `auto` epochs
    crop_size: int = Field(default=0, ge=0, le=MAX_IMAGE_SIZE)  # 0 is the whole picture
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


def _with_suitable_defaults(section: object, info: ValidationInfo) -> object:
    if not isinstance(section, dict):
        return section
    recipe = info.data["model"].recipe if "model" in info.data else {}
    given = _without_auto(section)
    optimizer = str(given.get("optimizer", recipe.get("optimizer")))
    defaults = TrainParams().model_dump()
    defaults["weight_decay"] = COUPLED_WEIGHT_DECAY.get(optimizer, defaults["weight_decay"])
    defaults |= recipe
    if optimizer == "sgd":
        defaults["learning_rate"] *= SGD_RATE_FACTOR
    if isinstance(given.get("augment"), dict):
        given["augment"] = defaults["augment"] | _without_auto(given["augment"], AugmentParams)
    return defaults | given


def _without_auto(section: dict[str, Any], schema: type[Schema] = TrainParams) -> dict[str, Any]:
    """An unknown key stays, to be refused."""
    return {k: v for k, v in section.items() if v != "auto" or k not in schema.model_fields}


# It follows a `model` field.
AutoTrainParams = Annotated[TrainParams, BeforeValidator(_with_suitable_defaults)]

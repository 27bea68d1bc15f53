"""The `train` section of params.yaml."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from yolo.config.fields import Fraction, Seed
from yolo.config.schema import Schema


class AugmentParams(Schema):
    flip: Fraction = 0.5
    scale: float = Field(default=0.2, ge=0, lt=1)
    shift: float = Field(default=0.15, ge=0, le=0.5)
    color: Fraction = 0.3
    mosaic: Fraction = 0.0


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

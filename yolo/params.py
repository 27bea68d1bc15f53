"""All of params.yaml. docs/params.md explains each key.

This only joins and checks the sections. It must set no value, since no stage lists it as a dep.
"""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from yolo.config.data import DataParams
from yolo.config.detect import DetectParams
from yolo.config.evaluate import EvaluateParams
from yolo.config.networks.choice import DEFAULT_MODEL, AnyModelParams
from yolo.config.plot import PlotParams
from yolo.config.schema import Schema, read_yaml, validate
from yolo.config.train import AutoTrainParams

__all__ = ["DetectParams", "Params", "load_params"]


class Params(Schema):
    data: DataParams = DataParams()
    model: AnyModelParams = DEFAULT_MODEL
    train: AutoTrainParams = Field(default_factory=dict, validate_default=True)
    detect: DetectParams = DetectParams()
    evaluate: EvaluateParams = EvaluateParams()
    plot: PlotParams = PlotParams()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        self.model.check_image_size(self.data.image_size)
        if self.train.epochs == 0 and not self.model.starts_from_file:
            raise ValueError(
                "train.epochs: 0 only scores a model, so name one in model.pretrained or "
                "model.weights"
            )
        return self


def load_params(path: Path) -> Params:
    return validate(Params, read_yaml(path), path)

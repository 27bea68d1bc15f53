"""From `model.name` to that network's params."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, SerializeAsAny

from yolo.config.fields import null_as_empty
from yolo.config.model import ModelParams
from yolo.config.networks.darknet import DarknetParams
from yolo.config.networks.skipnet import SkipNetParams
from yolo.config.networks.yolo import YoloParams
from yolo.config.schema import Schema

NETWORKS: dict[str, type[ModelParams]] = {
    "yolo": YoloParams,
    "skipnet": SkipNetParams,
    "darknet": DarknetParams,
}
DEFAULT_MODEL = YoloParams()
# params.yaml holds the keys of every network, so that `dvc exp run -S` can set any.
_DEFAULTS = {key: value for params in NETWORKS.values() for key, value in params()}


class _Choice(Schema):
    name: Literal["yolo", "skipnet", "darknet"]


def model_params(section: object) -> object:
    """Another network's keys must be at their defaults, and are left out."""
    if not isinstance(section, dict):
        return section
    chosen = NETWORKS[_Choice(name=section.get("name", DEFAULT_MODEL.name)).name]
    foreign = [key for key in section if key in _DEFAULTS and key not in chosen.model_fields]
    refusals = [
        chosen.refusal(key, _DEFAULTS[key] or '""')
        for key in foreign
        if null_as_empty(section[key]) != _DEFAULTS[key]
    ]
    if refusals:
        raise ValueError(". ".join(refusals))
    return chosen.model_validate({key: section[key] for key in section if key not in foreign})


AnyModelParams = Annotated[SerializeAsAny[ModelParams], BeforeValidator(model_params)]

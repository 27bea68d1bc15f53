"""The three trades of time for accuracy. Each is only params, which the plan writes out."""

from typing import NamedTuple

from yolo.config.model import ModelParams
from yolo.config.networks.yolo import YoloParams
from yolo.config.train import TrainParams


class Choice(NamedTuple):
    value: object
    reason: str


Choices = dict[str, Choice]  # by the param's dotted name


class Preset(NamedTuple):
    choices: Choices
    zoom: float = 1.0  # of the planned picture size, as far as the smallest class allows
    overfits: bool = True  # a frozen backbone does not, so it needs no mosaic


TRANSFORMER = "vit_small_patch14_dinov2.lvd142m"
FAST_LENGTH = 0.4
_BALANCED = {
    "model.backbone": Choice(YoloParams().backbone, "a small convolutional network"),
    "train.length": Choice(1, "the usual number of steps"),
    "train.batch_size": Choice("auto", "16"),
    "detect.mirror": Choice(False, "true gains about 0.01 map for twice the latency"),
}
PRESETS = {
    "fast": Preset(
        _BALANCED
        | {"train.length": Choice(FAST_LENGTH, "for a first look; more costs no latency")},
        zoom=0.75,
    ),
    "balanced": Preset(_BALANCED),
    "accurate": Preset(
        {
            "model.backbone": Choice(TRANSFORMER, "DINOv2, a self-supervised transformer"),
            "train.frozen_stride": Choice(32, "its features serve as they are"),
            "train.length": Choice(0.5, "it needs fewer pictures"),
            "train.batch_size": Choice(8, "and makes as many steps of them"),
            "detect.mirror": Choice(True, "also looks at the flipped picture"),
        },
        overfits=False,
    ),
}


def preset_behind(model: ModelParams, train: TrainParams) -> Preset:
    """What a new plan keeps of the preset that these params came from. Their own values stay."""
    if isinstance(model, YoloParams) and model.backbone == TRANSFORMER:
        kept = {"train.frozen_stride": Choice(train.frozen_stride, "as it was")}
        return PRESETS["accurate"]._replace(choices=kept)
    return Preset({}, PRESETS["fast"].zoom if train.length == FAST_LENGTH else 1.0)

"""The timm backbone and its pretrained weights."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import cast

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from timm.models import FeatureInfo, PretrainedCfg
from torch import Tensor, nn

from yolo.core.spec import Preprocessing
from yolo.errors import UserError
from yolo.models.fusion import ConvNorm, find_fusable
from yolo.models.network import freeze_where

STRIDES = (8, 16, 32)
HUB_FILE = "model.safetensors"


class Backbone(nn.Module, ABC):
    """Normalised images to a feature map for each stride in `channels`."""

    channels: dict[int, int]

    def __init__(self, name: str, body: nn.Module) -> None:
        super().__init__()
        self.name, self.body = name, body.eval()

    @abstractmethod
    def is_usable(self) -> bool:
        """Whether it gives its maps for any image size."""

    @abstractmethod
    def freeze(self, stride: int) -> None: ...

    def fusable_layers(self) -> list[ConvNorm]:
        return []

    def transformer_rates(self) -> dict[Tensor, float]:
        return {}

    def load_classifier(self, tensors: dict[str, Tensor], origin: Path) -> None:
        """Take the weights of timm's whole classifier, whose names differ in dots only.

        timm's own loading into a feature extractor passes over missing tensors in silence.
        """
        offered = {name.replace(".", "_"): tensor for name, tensor in tensors.items()}
        for name, own in self.body.state_dict().items():
            tensor = offered.get(name.replace(".", "_"))
            if tensor is not None and tensor.shape == own.shape:
                own.copy_(tensor)
            elif own.is_floating_point():
                raise UserError(f"{origin}: not weights for this model.backbone (see {name})")


class ConvBackbone(Backbone):
    def __init__(self, name: str) -> None:
        super().__init__(name, timm.create_model(name, features_only=True))
        info = cast(FeatureInfo, self.body.feature_info)
        self.strides = cast(list[int], info.reduction())
        self.channels = dict(zip(self.strides, cast(list[int], info.channels()), strict=True))

    @torch.no_grad()
    def is_usable(self) -> bool:
        if not set(STRIDES) <= set(self.strides):
            return False
        if (images := torch.zeros(1, 3, 64, 64)).is_meta:  # only its weights' shapes are wanted
            return True
        maps = self(images)
        return all(maps[s].shape[1:] == (self.channels[s], 64 // s, 64 // s) for s in STRIDES)

    def forward(self, images: Tensor) -> dict[int, Tensor]:
        return dict(zip(self.strides, self.body(images), strict=True))

    def fusable_layers(self) -> list[ConvNorm]:
        return find_fusable(self.body, torch.linspace(-9, 9, 3 * 64 * 64).sin().view(1, 3, 64, 64))

    def freeze(self, stride: int) -> None:
        if maps := [m for s, m in self(torch.zeros(1, 3, 64, 64)).items() if s <= stride]:
            freeze_where(self, maps, used=True)


def preprocessing_of(name: str) -> Preprocessing:
    config = config_of(name)
    return Preprocessing.model_validate({"mean": config.mean, "std": config.std})


def hub_weights(name: str) -> Path:
    """The cached copy if there is one, so that a repeated run needs no network."""
    repository = config_of(name).hf_hub_id
    advice = (
        "put the backbone's .safetensors file in the model.files folder and set model.pretrained "
        "to its name, or set model.pretrained to false"
    )
    if not repository:
        raise UserError(f"model.backbone: the hub has no weights for {name}; {advice}")
    if isinstance(cached := try_to_load_from_cache(repository, HUB_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, HUB_FILE))
    except Exception as error:  # the hub client and its HTTP library share no base class
        raise UserError(
            f"could not download https://huggingface.co/{repository}/resolve/main/{HUB_FILE} "
            f"({type(error).__name__}); {advice}"
        ) from None


def config_of(name: str) -> PretrainedCfg:
    # Only names that timm lists: a prefix such as hf-hub: would let a model file start a download.
    try:
        if timm.is_model(name):
            return timm.get_pretrained_cfg(name) or PretrainedCfg()
    except RuntimeError:
        pass
    raise UserError(f"model.backbone: timm has no model called {name!r}")

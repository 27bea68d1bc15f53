"""What training and prediction ask of a network, whichever it is."""

from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from yolo.core.boxes import Array, Size, Truth
from yolo.core.spec import ModelSpec
from yolo.errors import UserError
from yolo.models.batch import Decoded, Outputs, Targets
from yolo.models.fusion import ConvNorm
from yolo.models.passes import clipped, padded, with_flipped, with_half_scale
from yolo.models.slots import Slots

INITIAL_OBJECTNESS = -4.7  # most slots are empty
CACHED_SIZES = 32


class Network(nn.Module, ABC):
    """In the class methods, `params` is the network's own subclass of ModelParams."""

    backbone: nn.Module  # when pretrained, it learns slowly and keeps its BatchNorm statistics
    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self._slots: dict[tuple[Size, torch.device], Slots] = {}
        for name, values in spec.preprocessing:
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    # Building and fine-tuning

    @classmethod
    @abstractmethod
    def plan(cls, params: Any, classes: list[str], image_size: int, box_sizes: Array) -> ModelSpec:
        """The network that the params ask for. `box_sizes` is [N, 2], of the training boxes."""

    @classmethod
    def starting_weights(cls, params: Any) -> Path | None:
        return None if isinstance(params.pretrained, bool) else params.local_file("pretrained")

    @classmethod
    def load_native(cls, params: Any) -> "Network | None":
        """The starting weights as a whole detector, if they are in this network's own format."""
        return None

    def load_backbone(self, path: Path) -> None:
        """Take a safetensors file that is not one of our models."""
        raise UserError(f"model.pretrained: {path} is not a yolo-dvc model")

    def needed_param(self, spec: ModelSpec) -> str | None:
        """The param and value that `spec`, of the same network, lacks to take these weights."""
        return None if self.accepts(spec.input_size) else f"data.image_size {self.spec.image_size}"

    @abstractmethod
    def class_layers(self) -> list[nn.Module]:
        """Those with 5 + classes outputs for each anchor."""

    def output_layers(self) -> list[nn.Module]:
        """Those whose values leave the network."""
        return self.class_layers()

    def grid_layers(self) -> list[nn.Module]:
        """Those that are of no use on another grid."""
        return self.output_layers()

    def describe(self) -> str:
        """For the log: what it does in place of the params that do not apply."""
        return ""

    @abstractmethod
    def describe_reach(self, objects: Truth) -> str:
        """How many of the training boxes it is unlikely to learn."""

    # Training

    @abstractmethod
    def forward(self, images: Tensor) -> Outputs:
        """`images` is [B, 3, H, W], RGB from 0 to 255."""

    @abstractmethod
    def loss(self, outputs: Outputs, targets: Targets, slots: Slots, background: Tensor) -> Tensor:
        """A value for each of LOSS_PARTS. `background` is from `background_weights`."""

    @abstractmethod
    def freeze(self, stride: int) -> None:
        """Stop training the backbone's layers up to this stride."""

    def transformer_rates(self) -> dict[Tensor, float]:
        """For each weight of a transformer backbone, its share of the backbone's learning rate."""
        return {}

    def accepts(self, size: Size) -> bool:
        """Whether it also runs at this size, which its cells divide."""
        return True

    @property
    def gains_from_bfloat16(self) -> bool:
        """On a CPU that has it."""
        return True

    def fusable_layers(self) -> list[ConvNorm]:
        """The convolutions that feed only a BatchNorm in eval mode."""
        return []

    def slots(self, size: Size) -> Slots:
        spec = self.spec
        if isinstance(size[0], Tensor):  # ONNX is tracing, for any size
            return Slots(spec.grids, size, self.device, spec.expected_objects)
        if (slots := self._slots.get(key := (size, self.device))) is None:
            divided = all(side % grid.cell == 0 for side in size for grid in spec.grids)
            if not (divided and self.accepts(size)):
                raise UserError("this network does not run at a size of {} x {}".format(*size))
            if len(self._slots) >= CACHED_SIZES:
                self._slots.clear()
            with torch.inference_mode(False):  # or they could never be used in training
                slots = self._slots[key] = Slots(spec.grids, *key, spec.expected_objects)
        return slots

    def normalised(self, images: Tensor) -> Tensor:
        if images.dtype == torch.uint8:  # as rows of pixels, several times as fast as broadcasting
            lines = images.permute(0, 2, 3, 1).flatten(2).float()
            mean, std = (
                values.flatten().repeat(images.shape[3]) for values in (self.mean, self.std)
            )
            return lines.sub_(mean).div_(std).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
        return (images - self.mean).div_(self.std)

    # Inference

    @abstractmethod
    def decode(self, outputs: Outputs, slots: Slots) -> Decoded: ...

    @torch.no_grad()
    def rows(self, images: Tensor, mirror: bool = False, clip: bool = False) -> Tensor:
        """Predictions [B, N, 5 + classes] for `postprocess`, from RGB [B, 3, H, W] of 0 to 255.

        `mirror` is flip test-time augmentation. `clip` cuts boxes at the image's edge, and takes
        the objectness from those with nothing left.
        """
        if images.ndim != 4 or images.shape[1] != 3:
            given = list(images.shape)
            raise UserError(f"images should be [images, 3, height, width], not {given}")
        height, width = images.shape[2:]
        if self.spec.keeps_shape:
            images, size = padded(images, self.spec.stride)
        else:
            size = width, height = int(width), int(height)
        predict = partial(self._predict, mirror=mirror and self.spec.symmetric)
        if self.spec.half_scale:
            boxes, objectness, classes = with_half_scale(predict, images, size, self.spec)
        else:
            boxes, objectness, classes = predict(images, size)
        low, high = (clipped(boxes, (width, height)) if clip else boxes).split(2, dim=-1)
        if clip:
            objectness = objectness * ((high - low).amin(-1, keepdim=True) > 0)
        return torch.cat([(low + high) / 2, high - low, objectness, classes], dim=-1)

    def _predict(self, images: Tensor, size: Size, mirror: bool) -> Decoded:
        slots = self.slots(size)
        own = self.decode(self(images), slots)
        if not mirror:
            return own
        flipped = self.decode(self(images.flip(3)), slots)
        return with_flipped(own, flipped, slots, self.spec.flip_consistency)


def split_outputs(raw: Tensor, edges: Tensor | None = None) -> Outputs:
    """From [B, N, 5 + classes]."""
    offsets, objectness, classes = raw.split([4, 1, int(raw.shape[-1]) - 5], dim=-1)
    return Outputs(offsets, objectness.flatten(1), classes, edges)


def parameters_of(layers: list[nn.Module]) -> set[Tensor]:
    return {weight for layer in layers for weight in layer.parameters()}


def freeze_where(network: nn.Module, outputs: list[Tensor], used: bool) -> None:
    """Stop training the weights that `outputs` depend on, or else the others.

    Autograd knows which those are, whatever the architecture calls them.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad([one.sum() for one in outputs], weights, allow_unused=True)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.requires_grad_((gradient is None) == used)


def dropout(features: Tensor, probability: float) -> Tensor:
    """Several times as fast as F.dropout on a CPU."""
    return features * torch.rand_like(features).gt_(probability).div_(1 - probability)

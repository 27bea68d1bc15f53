"""What training and prediction ask of a network, whichever it is."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from yolo.core.boxes import Array, Truth
from yolo.core.iou import intersection_and_union
from yolo.core.spec import ModelSpec
from yolo.errors import UserError
from yolo.models.batch import Outputs, Targets
from yolo.models.fusion import ConvNorm
from yolo.models.slots import Slots

INITIAL_OBJECTNESS = -4.7  # most slots are empty


class Network(nn.Module, ABC):
    """In the class methods, `params` is the network's own subclass of ModelParams."""

    backbone: nn.Module  # when pretrained, it learns slowly and keeps its BatchNorm statistics
    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self._slots: dict[tuple[int, torch.device], Slots] = {}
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
        return None if self.accepts(spec.image_size) else f"data.image_size {self.spec.image_size}"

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
        """`images` is [B, 3, S, S], RGB from 0 to 255."""

    @abstractmethod
    def loss(self, outputs: Outputs, targets: Targets, slots: Slots) -> Tensor:
        """A value for each of LOSS_PARTS."""

    @abstractmethod
    def freeze(self, stride: int) -> None:
        """Stop training the backbone's layers up to this stride."""

    def accepts(self, image_size: int) -> bool:
        """Whether it also runs at this size, which its cells divide."""
        return True

    @property
    def gains_from_bfloat16(self) -> bool:
        """On a CPU, where depthwise convolutions wait on memory and not on arithmetic."""
        return True

    def fusable_layers(self) -> list[ConvNorm]:
        """The convolutions that feed only a BatchNorm in eval mode."""
        return []

    def slots(self, image_size: int) -> Slots:
        if (key := (image_size, self.device)) not in self._slots:
            divided = all(image_size % grid.cell == 0 for grid in self.spec.grids)
            if not (divided and self.accepts(image_size)):
                raise UserError(f"this network does not run at a size of {image_size}")
            with torch.inference_mode(False):  # or they could never be used in training
                self._slots[key] = Slots(self.spec.grids, *key, self.spec.max_objects)
        return self._slots[key]

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean).div_(self.std)

    # Inference

    @abstractmethod
    def decode(self, outputs: Outputs, slots: Slots) -> tuple[Tensor, Tensor]:
        """Boxes [B, N, 4] and the scores [B, N, classes] of the classes that it reports."""

    @torch.no_grad()
    def rows(self, images: Tensor, mirror: bool = False, clip: bool = False) -> Tensor:
        """Predictions [B, N, 5 + classes] for `postprocess`, from RGB [B, 3, S, S] of 0 to 255.

        `mirror` is flip test-time augmentation. `clip` cuts boxes at the image's edge, and takes
        the objectness from those with nothing left.
        """
        size = int(images.shape[-1])
        if tuple(images.shape[1:]) != (3, size, size):
            raise UserError(f"images should be [images, 3, size, size], not {list(images.shape)}")
        slots = self.slots(size)
        predict = self._predict_with_flip if mirror and self.spec.symmetric else self._predict
        boxes, objectness, classes = predict(images, slots)
        low, high = (boxes.clamp(0, size) if clip else boxes).split(2, dim=-1)
        if clip:
            objectness = objectness * ((high - low).amin(-1, keepdim=True) > 0)
        return torch.cat([(low + high) / 2, high - low, objectness, classes], dim=-1)

    def _predict(self, images: Tensor, slots: Slots) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self(images)
        boxes, classes = self.decode(outputs, slots)
        return boxes, outputs.objectness[..., None].sigmoid(), classes

    def _predict_with_flip(self, images: Tensor, slots: Slots) -> tuple[Tensor, Tensor, Tensor]:
        """Each slot is averaged with its counterpart in the flipped image."""
        size = slots.image_size
        boxes, objectness, classes = self._predict(images, slots)
        flipped, other_objectness, other_classes = (
            part.index_select(1, slots.flipped) for part in self._predict(images.flip(3), slots)
        )
        x1, y1, x2, y2 = flipped.unbind(-1)
        other_boxes = torch.stack([size - x2, y1, size - x1, y2], -1)
        weight = other_objectness / (objectness + other_objectness + 1e-12)
        objectness = (objectness + other_objectness) / 2
        if self.spec.flip_consistency:  # a box that the flip moves is seldom well placed
            views = (view.clamp(0, size).split(1, -1) for view in (boxes, other_boxes))
            intersection, union = intersection_and_union(*views)
            objectness = objectness * intersection / (union + 1e-6)
        boxes = boxes + weight * (other_boxes - boxes)
        return boxes, objectness, classes + weight * (other_classes - classes)


def split_outputs(raw: Tensor, edges: Tensor | None = None) -> Outputs:
    """From [B, N, 5 + classes]."""
    return Outputs(raw[..., :4], raw[..., 4], raw[..., 5:], edges)


def parameters_of(layers: list[nn.Module]) -> set[Tensor]:
    return {weight for layer in layers for weight in layer.parameters()}


def dropout(features: Tensor, probability: float) -> Tensor:
    """Several times as fast as F.dropout on a CPU."""
    return features * torch.rand_like(features).gt_(probability).div_(1 - probability)

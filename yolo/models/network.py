"""What training and prediction ask of a network, whichever it is."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, Self

import torch
from torch import Tensor, nn

from yolo.core.boxes import Array, Truth
from yolo.core.spec import ModelSpec
from yolo.errors import UserError
from yolo.models.batch import Outputs, Targets
from yolo.models.slots import Slots
from yolo.params import ModelParams

INITIAL_OBJECTNESS = -4.7  # most slots are empty

# What a tensor depends on: nothing; the grids; or, with a row for each anchor, the classes too.
Part = Literal["body", "head", "rows"]


class Network(nn.Module, ABC):
    """A layer whose values leave the network is called `output`, which the optimiser relies on."""

    backbone: nn.Module  # when pretrained, it learns slowly and keeps its BatchNorm statistics
    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self._slots: dict[tuple[int, torch.device], Slots] = {}
        for name, values in spec.preprocessing:
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    # Starting

    @classmethod
    @abstractmethod
    def plan(
        cls, params: ModelParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        """The network that the params ask for. `box_sizes` is [N, 2], of the training boxes."""

    @classmethod
    def starting_weights(cls, params: ModelParams) -> Path | None:
        return None if isinstance(params.pretrained, bool) else params.local_file("pretrained")

    def load_backbone(self, path: Path) -> None:
        """Take a safetensors file that is not one of our models."""
        raise UserError(f"model.pretrained: {path} is not a yolo-dvc model")

    def part_of(self, name: str) -> Part:
        return "rows" if ".output." in name else "body"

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

    def speed_up(self) -> None:
        """For a CPU, once the backbone is in eval mode for good."""

    def on(self, device: torch.device) -> Self:
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A GPU would spend more on launching the extra small kernels than it saves.
        if device.type == "cpu" and not any(part.training for part in self.backbone.children()):
            self.speed_up()
        return self

    def slots(self, image_size: int) -> Slots:
        if (key := (image_size, self.mean.device)) not in self._slots:
            divided = all(image_size % grid.cell == 0 for grid in self.spec.grids)
            if not (divided and self.accepts(image_size)):
                raise UserError(f"this network does not run at a size of {image_size}")
            self._slots[key] = Slots(self.spec.grids, *key, self.spec.max_objects)
        return self._slots[key]

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean).div_(self.std)

    # Predicting

    @abstractmethod
    def decode(self, outputs: Outputs, slots: Slots) -> tuple[Tensor, Tensor]:
        """Boxes [B, N, 4] and the scores [B, N, classes] of the classes that it reports."""

    @torch.no_grad()
    def rows(self, images: Tensor, mirror: bool = False, clip: bool = False) -> Tensor:
        """[B, N, 5 + classes] for `postprocess`, from RGB [B, 3, S, S] of 0 to 255.

        `mirror` adds a look at the mirror image. `clip` cuts boxes at the image's edge, and takes
        the objectness from those with nothing left.
        """
        size = int(images.shape[-1])
        if tuple(images.shape[1:]) != (3, size, size):
            raise UserError(f"images should be [images, 3, size, size], not {list(images.shape)}")
        slots = self.slots(size)
        boxes, objectness, classes = self._look(images, slots)
        if mirror and self.spec.symmetric:
            flipped, other_objectness, other_classes = (
                part.index_select(1, slots.mirrored) for part in self._look(images.flip(3), slots)
            )
            x1, y1, x2, y2 = flipped.unbind(-1)
            other_boxes = torch.stack([size - x2, y1, size - x1, y2], -1)
            share = other_objectness / (objectness + other_objectness + 1e-12)
            boxes = boxes + share * (other_boxes - boxes)
            classes = classes + share * (other_classes - classes)
            objectness = (objectness + other_objectness) / 2
        low, high = (boxes.clamp(0, size) if clip else boxes).split(2, dim=-1)
        if clip:
            objectness = objectness * ((high - low).amin(-1, keepdim=True) > 0)
        return torch.cat([(low + high) / 2, high - low, objectness, classes], dim=-1)

    def _look(self, images: Tensor, slots: Slots) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self(images)
        boxes, classes = self.decode(outputs, slots)
        return boxes, outputs.objectness[..., None].sigmoid(), classes


def split_rows(rows: Tensor, edges: Tensor | None = None) -> Outputs:
    return Outputs(rows[..., :4], rows[..., 4], rows[..., 5:], edges)


def dropout(features: Tensor, share: float) -> Tensor:
    """Several times as fast as F.dropout on a CPU."""
    return features * torch.rand_like(features).gt_(share).div_(1 - share)

"""SkipNet, the baseline: residual blocks, then linear layers that write every slot at once."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.config.networks.skipnet import STRIDE, SkipNetParams
from yolo.core.anchors import build_grids
from yolo.core.boxes import Array, Size, Truth
from yolo.core.reach import SHARED_SLOT, describe_misses
from yolo.core.spec import MAX_WEIGHTS, ModelSpec, Preprocessing, new_spec
from yolo.errors import UserError
from yolo.models.batch import Decoded, Outputs, Targets
from yolo.models.network import Network, split_outputs
from yolo.models.slots import Slots

FEATURES, HIDDEN = 32, (4096, 2048)
EMPTY_SIZE = 0.75  # the width and height that an empty slot is taught


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _two_convs(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(_conv(inputs, inputs), nn.BatchNorm2d(inputs), nn.ReLU(inplace=True)),
        *(_conv(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)),
    )


def _down(width: int) -> nn.Sequential:
    return _two_convs(width, width).append(nn.Conv2d(width, width, 1, stride=2))


def _stem(inputs: int) -> nn.Sequential:
    # Pooling before the ReLU gives the same values for a quarter of its work.
    return nn.Sequential(_conv(inputs, 64), nn.MaxPool2d(2), nn.ReLU())


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = _two_convs(inputs, outputs)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.body(features) + self.shortcut(features)


class SkipNet(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.values_per_anchor, (grid,) = 5 + len(spec.known_classes), spec.grids
        self.slot_count = (spec.image_size // grid.cell) ** 2 * len(grid.anchors)
        if len(grid.anchors) != len(spec.params.anchors):
            raise UserError("grids: its anchors are not those of params.anchors")
        inputs = FEATURES * (spec.image_size // STRIDE) ** 2
        outputs = self.slot_count * self.values_per_anchor
        if (weights := inputs * HIDDEN[0] + HIDDEN[1] * (HIDDEN[0] + outputs)) > MAX_WEIGHTS:
            raise UserError(
                f"skipnet would have {weights:,} weights, over the limit of {MAX_WEIGHTS:,}: "
                "lower data.image_size or raise model.grid_size"
            )
        self.backbone = nn.Sequential(  # a stage for each stride from 2 to 16
            _stem(3),
            _stem(64).append(Block(64, 64)),
            nn.Sequential(
                *(_down(64), *(Block(64, 64) for _ in range(5)), nn.BatchNorm2d(64)),
                *(Block(64, 128), Block(128, 128), nn.BatchNorm2d(128)),
            ),
            nn.Sequential(_down(128), Block(128, FEATURES)),
        )
        hidden = nn.Sequential(
            nn.Flatten(), nn.Linear(inputs, HIDDEN[0]), nn.ReLU(), nn.Linear(*HIDDEN), nn.ReLU()
        )
        output = nn.Linear(HIDDEN[1], outputs)
        # Every slot starts empty. Silencing random outputs would kill most of the hidden ReLUs.
        nn.init.zeros_(output.weight)
        biases = output.bias.detach().zero_().view(-1, self.values_per_anchor)
        biases[:, 2:4], biases[:, 4] = EMPTY_SIZE, -math.log(self.slot_count)
        self.head = nn.ModuleDict({"hidden": hidden, "output": output})
        self.ratios: Tensor
        self.register_buffer("ratios", torch.tensor(spec.params.anchors).float(), persistent=False)

    @classmethod
    def plan(
        cls, params: SkipNetParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        return new_spec(
            classes=classes,
            image_size=image_size,
            preprocessing=Preprocessing(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)),
            params=params,
            grids=build_grids(params.grid_size, params.anchors, box_sizes),
        )

    def class_layers(self) -> list[nn.Module]:
        return [self.head["output"]]

    def describe(self) -> str:
        start = "" if self.spec.is_pretrained else " It has no ImageNet weights, so it starts anew."
        count = sum(weight.numel() for weight in self.parameters())
        return f"SkipNet has {count:,} parameters, and trains at full size only.{start}"

    def describe_reach(self, objects: Truth) -> str:
        slots = self._slot_of(torch.tensor(objects.boxes, dtype=torch.float32)).numpy()
        distinct = len(set(zip(objects.images, slots, strict=True)))
        return describe_misses({SHARED_SLOT: len(objects) - distinct}, len(objects))

    def forward(self, images: Tensor) -> Outputs:
        features = self.head["hidden"](self.backbone(self.normalised(images)))
        with torch.autocast(features.device.type, enabled=False):
            raw = self.head["output"](features.float())
        return split_outputs(raw.view(-1, self.slot_count, self.values_per_anchor))

    def encode(self, targets: Targets, slots: Slots) -> Outputs:
        """What each slot should say, with probabilities in place of logits."""
        order = torch.arange(targets.labels.shape[1], device=targets.labels.device)
        indices = order.where(targets.labels >= 0, -1)
        unmatched = indices.new_full((len(indices), len(slots)), -1)
        matched = unmatched.scatter_reduce(
            1, self._slot_of(targets.boxes), indices, "amax"
        )  # the later
        positive, matched = matched[..., None] >= 0, matched.clamp(min=0)

        low, high = targets.boxes.take_along_dim(matched[..., None], dim=1).split(2, dim=-1)
        shifts = (((low + high) / 2 - slots.centres) / slots.cells).where(positive, 0)
        sizes = ((high - low) / self.spec.image_size).where(positive, EMPTY_SIZE)
        labels = torch.arange(self.values_per_anchor - 5, device=matched.device)
        one_hot = (targets.labels.gather(1, matched)[..., None] == labels).float()
        classes = one_hot.where(positive, 1 / len(labels))
        return Outputs(torch.cat([shifts, sizes], dim=-1), positive[..., 0].float(), classes)

    def _slot_of(self, boxes: Tensor) -> Tensor:
        """The cell of each box's centre, and the anchor nearest its ratio by plain difference."""
        cell, (low, high) = self.spec.grids[0].cell, boxes.split(2, dim=-1)
        side = self.spec.image_size // cell
        column, row = ((low + high) / (2 * cell)).long().clamp(0, side - 1).unbind(-1)
        width, height = (high - low).clamp(min=1e-6).split(1, dim=-1)
        anchor = (width / height - self.ratios).abs().argmin(-1)
        return (row * side + column) * len(self.ratios) + anchor

    def loss(self, outputs: Outputs, targets: Targets, slots: Slots, background: Tensor) -> Tensor:
        """Each part is summed over an image's slots, empty ones too, but for ignore regions."""
        encoded = self.encode(targets, slots)
        parts = [
            (outputs.offsets - encoded.offsets).square().sum(-1),
            F.binary_cross_entropy_with_logits(
                outputs.objectness, encoded.objectness, reduction="none"
            ),
            -(encoded.classes * outputs.classes.log_softmax(-1)).sum(-1),
        ]
        counted = encoded.objectness.maximum(background)
        return (torch.stack(parts) * counted).sum(2).mean(1)

    def freeze(self, stride: int) -> None:
        for halvings, stage in enumerate(self.backbone.children(), 1):
            stage.requires_grad_(2**halvings > stride)

    def accepts(self, size: Size) -> bool:
        return size == (self.spec.image_size,) * 2

    def decode(self, outputs: Outputs, slots: Slots) -> Decoded:
        centres = slots.centres + outputs.offsets[..., :2] * slots.cells
        halves = outputs.offsets[..., 2:] * (self.spec.image_size / 2)
        classes = outputs.classes.softmax(-1)[..., : len(self.spec.classes)]
        boxes = torch.cat([centres - halves, centres + halves], dim=-1)
        return Decoded(boxes, outputs.objectness[..., None].sigmoid(), classes)

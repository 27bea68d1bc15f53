"""The `yolo` network: a backbone, a small top-down neck and an anchor head for each grid."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.anchors import Grid
from yolo.models.backbone import STRIDES, Backbone
from yolo.models.spec import ModelSpec

WIDTHS = {8: 64, 16: 96, 32: 128}  # finer maps are narrower, which evens out their cost
INITIAL_OBJECTNESS = -4.0  # most slots are empty


class Outputs(NamedTuple):
    """Raw values for B images and N slots."""

    offsets: Tensor  # [B, N, 4], see Slots.decode
    objectness: Tensor  # [B, N] logits
    classes: Tensor  # [B, N, C] logits


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(inplace=True),
    )


class Neck(nn.Module):
    """Carries the deepest map's meaning, and the whole image's, down to the finer maps."""

    def __init__(self, channels: dict[int, int], finest: int) -> None:
        super().__init__()
        self.finer = [stride for stride in (16, 8) if stride >= finest]
        self.deepest = _conv(channels[32], WIDTHS[32])
        self.context = nn.Conv2d(channels[32], WIDTHS[32], 1)
        self.detail = _conv(channels[16], WIDTHS[32], kernel=3, stride=2)
        self.laterals = nn.ModuleList(_conv(channels[s], WIDTHS[s]) for s in self.finer)
        self.descents = nn.ModuleList(_conv(WIDTHS[2 * s], WIDTHS[s], 3) for s in self.finer)

    def forward(self, maps: dict[int, Tensor]) -> dict[int, Tensor]:
        context = self.context(maps[32].mean((2, 3), keepdim=True))
        detail = _resized(self.detail(maps[16]), maps[32].shape[-1])
        fused = {32: self.deepest(maps[32]) + detail + context}
        for stride, lateral, descent in zip(self.finer, self.laterals, self.descents, strict=True):
            above = F.interpolate(descent(fused[2 * stride]), maps[stride].shape[-2:])
            fused[stride] = lateral(maps[stride]) + above
        return fused


class Head(nn.Module):
    def __init__(self, grid: Grid, class_count: int) -> None:
        super().__init__()
        self.cell = grid.cell
        self.stride = max(stride for stride in STRIDES if stride <= grid.cell)
        self.row_length = 5 + class_count
        width = WIDTHS[self.stride]
        self.tower = nn.Sequential(_conv(width, width, 3), _conv(width, width, 3))
        self.output = nn.Linear(width, len(grid.anchors) * self.row_length)
        with torch.no_grad():
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_().view(-1, self.row_length)[:, 4] = INITIAL_OBJECTNESS

    def forward(self, maps: dict[int, Tensor], image_size: int) -> Tensor:
        features = self.tower(_resized(maps[self.stride], image_size // self.cell))
        # Half precision would round boxes to whole pixels.
        with torch.autocast(features.device.type, enabled=False):
            rows: Tensor = self.output(features.permute(0, 2, 3, 1).float())
        return rows.reshape(len(rows), -1, self.row_length)


def _resized(features: Tensor, side: int) -> Tensor:
    same = features.shape[-1] == side
    return features if same else F.interpolate(features, (side, side), mode="bilinear")


class Detector(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = Backbone(spec.params.backbone)
        heads = [Head(grid, len(spec.classes)) for grid in spec.grids]
        self.neck = Neck(self.backbone.channels, finest=min(head.stride for head in heads))
        self.heads = nn.ModuleList(heads)
        for name, values in spec.preprocessing:
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.train()

    def forward(self, images: Tensor) -> Outputs:
        """`images` is [B, 3, S, S], RGB from 0 to 255."""
        maps = self.neck(self.backbone((images - self.mean).div_(self.std)))
        rows = torch.cat([head(maps, images.shape[-1]) for head in self.heads], dim=1)
        return Outputs(rows[..., :4], rows[..., 4], rows[..., 5:])

    def on(self, device: torch.device) -> "Detector":
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

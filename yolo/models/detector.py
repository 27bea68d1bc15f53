"""The `yolo` network: a backbone, a small top-down neck and an anchor head for each grid."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.anchors import Grid
from yolo.models.backbone import STRIDES, Backbone
from yolo.models.spec import ModelSpec

WIDTHS = {8: 64, 16: 96, 32: 128}  # finer maps are narrower, which evens out their cost
DROPOUT = 0.3  # of the deepest features, which a few hundred images would overfit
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


class Level(nn.Module):
    """One map of the neck: the backbone's own, the level above, and detail from the map below."""

    def __init__(self, stride: int, channels: dict[int, int], with_detail: bool) -> None:
        super().__init__()
        self.stride, width = stride, WIDTHS[stride]
        self.lateral = _conv(channels[stride], width)
        # Above the deepest level is the mean of the whole image.
        self.above = (
            nn.Conv2d(channels[32], width, 1)
            if stride == 32
            else _conv(WIDTHS[2 * stride], width, 3)
        )
        self.detail = (
            _conv(channels[stride // 2], width, kernel=3, stride=2) if with_detail else None
        )

    def forward(self, maps: dict[int, Tensor], above: Tensor) -> Tensor:
        side = maps[self.stride].shape[-1]
        lateral = self.lateral(maps[self.stride])
        fused = lateral + F.interpolate(self.above(above), (side, side))
        if self.detail:
            fused = fused + _resized(self.detail(maps[self.stride // 2]), side)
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
        # Added to every anchor's row, so that a rare shape learns from the common ones.
        self.shared = nn.Linear(width, self.row_length, bias=False)
        with torch.no_grad():
            self.shared.weight.zero_()
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_().view(-1, self.row_length)[:, 4] = INITIAL_OBJECTNESS

    def forward(self, maps: dict[int, Tensor], image_size: int) -> Tensor:
        features = self.tower(_resized(maps[self.stride], image_size // self.cell))
        # Half precision would round boxes to whole pixels.
        with torch.autocast(features.device.type, enabled=False):
            cells = features.flatten(2).mT.float()
            rows: Tensor = self.output(cells).unflatten(2, (-1, self.row_length))
            rows = rows + self.shared(cells)[:, :, None]
        return rows.flatten(1, 2)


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
        channels, finest = self.backbone.channels, min(head.stride for head in heads)
        self.neck = nn.ModuleList(
            Level(stride, channels, with_detail=stride == finest and stride // 2 in channels)
            for stride in reversed(STRIDES)
            if stride >= finest
        )
        self.heads = nn.ModuleList(heads)
        for name, values in spec.preprocessing:
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.train()

    def forward(self, images: Tensor) -> Outputs:
        """`images` is [B, 3, S, S], RGB from 0 to 255."""
        maps = self.backbone((images - self.mean).div_(self.std))
        maps[32] = F.dropout(maps[32], DROPOUT, self.training)
        above, fused = maps[32].mean((2, 3), keepdim=True), {}
        for level in self.neck:
            above = fused[level.stride] = level(maps, above)
        rows = torch.cat([head(fused, images.shape[-1]) for head in self.heads], dim=1)
        return Outputs(rows[..., :4], rows[..., 4], rows[..., 5:])

    def on(self, device: torch.device) -> "Detector":
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

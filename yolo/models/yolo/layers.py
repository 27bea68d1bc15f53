"""The neck and the heads of the `yolo` network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.core.anchors import Grid
from yolo.models.network import INITIAL_OBJECTNESS
from yolo.models.yolo.backbone import STRIDES

WIDTHS = {8: 64, 16: 96, 32: 128}  # finer maps are narrower, which evens out their cost
INITIAL_EDGE_LOGIT, INITIAL_QUALITY = -2.0, -0.25
EDGE_WIDTH = 48


def conv_block(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(),
    )


class NeckLevel(nn.Module):
    """One map of the neck: the backbone's own, the level above, and detail from the map below."""

    def __init__(
        self, stride: int, channels: dict[int, int], with_detail: bool, with_mean: bool
    ) -> None:
        super().__init__()
        self.stride, width = stride, WIDTHS[stride]
        self.lateral = conv_block(channels[stride], width)
        self.above: nn.Module | None = None
        if stride < 32:
            self.above = conv_block(WIDTHS[2 * stride], width, 3)
        elif with_mean:  # above the deepest level is the mean of the whole image
            self.above = nn.Conv2d(channels[32], width, 1)
        self.detail = (
            conv_block(channels[stride // 2], width, kernel=3, stride=2) if with_detail else None
        )

    def forward(self, maps: dict[int, Tensor], above: Tensor) -> Tensor:
        fused = self.lateral(maps[self.stride])
        if self.above and self.stride == 32:
            fused = fused + self.above(above.mean((2, 3), keepdim=True))
        elif self.above:
            fused = fused + _resized(self.above(above), fused.shape[2:], "nearest")
        if self.detail:
            fused = fused + _resized(self.detail(maps[self.stride // 2]), fused.shape[2:])
        return fused


class Head(nn.Module):
    def __init__(self, grid: Grid, class_count: int) -> None:
        super().__init__()
        self.cell = grid.cell
        self.stride = max(stride for stride in STRIDES if stride <= grid.cell)
        self.anchor_count, self.values_per_anchor = len(grid.anchors), 5 + class_count
        width = WIDTHS[self.stride]
        self.tower = nn.Sequential(conv_block(width, width, 3), conv_block(width, width, 3))
        self.output = nn.Linear(width, len(grid.anchors) * self.values_per_anchor)
        # Added to every anchor's values, so that a rare shape learns from the common ones.
        self.shared = nn.Linear(width, self.values_per_anchor, bias=False)
        with torch.no_grad():
            self.shared.weight.zero_()
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_().view(-1, self.values_per_anchor)[:, 4] = INITIAL_OBJECTNESS

    def forward(self, maps: dict[int, Tensor], image_shape: Sequence[int]) -> Tensor:
        shape = [side // self.cell for side in image_shape]
        features = self.tower(_resized(maps[self.stride], shape))
        # Half precision would round boxes to whole pixels.
        with torch.autocast(features.device.type, enabled=False):
            cells = features.flatten(2).transpose(1, 2).float()
            weight = self.output.weight + self.shared.weight.repeat(self.anchor_count, 1)
            raw = F.linear(cells, weight, self.output.bias)
        return raw.reshape(raw.shape[0], -1, self.values_per_anchor)


class EdgeHead(nn.Module):
    """The map that `refine` reads, one level finer than the finest grid's."""

    def __init__(self, above: int, channels: dict[int, int], with_quality: bool) -> None:
        super().__init__()
        self.above_stride, self.stride = above, max(above // 2, min(STRIDES))
        self.above = conv_block(WIDTHS[above], EDGE_WIDTH)
        self.lateral = conv_block(channels[self.stride], EDGE_WIDTH)
        self.tower = conv_block(EDGE_WIDTH, EDGE_WIDTH, 3)
        self.output = nn.Conv2d(EDGE_WIDTH, 12 if with_quality else 8, 3, padding=1)
        with torch.no_grad():
            assert self.output.bias is not None
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_()[:4] = INITIAL_EDGE_LOGIT
            self.output.bias[8:] = INITIAL_QUALITY

    def forward(self, maps: dict[int, Tensor], fused: dict[int, Tensor]) -> Tensor:
        lateral = self.lateral(maps[self.stride])
        above = _resized(self.above(fused[self.above_stride]), lateral.shape[2:])
        features = self.tower(lateral + above)
        with torch.autocast(features.device.type, enabled=False):
            return self.output(features.float())


def _resized(features: Tensor, shape: Sequence[int], mode: str = "bilinear") -> Tensor:
    """Padding keeps the ratio of two maps the same at every size, so a trace may fix the branch."""
    ratios = {int(new) / int(old) for new, old in zip(shape, features.shape[2:], strict=True)}
    if ratios == {1}:
        return features
    if ratios == {2}:  # ONNX Runtime is quicker with a fixed factor
        return F.interpolate(features, scale_factor=2.0, mode=mode)
    return F.interpolate(features, list(shape), mode=mode)

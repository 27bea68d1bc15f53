"""Darknet's layers in torch."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.models.darknet import cfg
from yolo.models.network import INITIAL_OBJECTNESS

EPSILON = 1e-6  # of BatchNorm, as in OpenCV's reader
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "leaky": partial(F.leaky_relu_, negative_slope=0.1),
    "linear": nn.Identity(),
    "relu": F.relu_,
    "logistic": torch.sigmoid,
    "mish": F.mish,
    "swish": F.silu,
}


class Convolution(nn.Module):
    def __init__(self, layer: cfg.Convolution) -> None:
        super().__init__()
        shape = layer.in_channels, layer.channels, layer.size, layer.stride, layer.padding // 2
        self.conv = nn.Conv2d(*shape, groups=layer.groups, bias=not layer.normalised)
        self.norm = nn.BatchNorm2d(layer.channels, EPSILON) if layer.normalised else None
        self.activation = ACTIVATIONS[layer.activation]

    def forward(self, features: Tensor) -> Tensor:
        features = self.conv(features)
        return self.activation(self.norm(features) if self.norm else features)

    def file_tensors(self) -> list[Any]:
        """In the order of a .weights file."""
        if norm := self.norm:
            return [norm.bias, norm.weight, norm.running_mean, norm.running_var, self.conv.weight]
        return [self.conv.bias, self.conv.weight]


class Head(nn.Module):
    """The convolution before a [yolo] layer, with outputs for the model's own classes."""

    def __init__(self, layer: cfg.Convolution, yolo: cfg.Yolo, class_count: int) -> None:
        super().__init__()
        self.scale, self.anchor_count = yolo.scale, len(yolo.anchors)
        self.values_per_anchor, window = (
            5 + class_count,
            (layer.size, layer.stride, layer.padding // 2),
        )
        self.output = nn.Conv2d(
            layer.in_channels, self.anchor_count * self.values_per_anchor, *window
        )
        with torch.no_grad():
            assert self.output.bias is not None
            self.output.weight.normal_(std=0.01)
            biases = self.output.bias.zero_().view(-1, self.values_per_anchor)
            biases[:, 4], biases[:, 5:] = INITIAL_OBJECTNESS, -math.log(class_count)

    def forward(self, features: Tensor) -> Tensor:
        """[B, N, 5 + classes] by row, column and anchor. Centres are shifts from the cell's."""
        with torch.autocast(features.device.type, enabled=False):
            maps = self.output(features.float())
        slot_count = int(maps.shape[2]) * int(maps.shape[3]) * self.anchor_count
        raw = maps.permute(0, 2, 3, 1).reshape(-1, slot_count, self.values_per_anchor)
        return torch.cat([(raw[..., :2].sigmoid() - 0.5) * self.scale, raw[..., 2:]], dim=-1)

    def file_tensors(self) -> list[Any]:
        return [self.output.bias, self.output.weight]


def max_pool(features: Tensor, layer: cfg.MaxPool) -> Tensor:
    """Darknet puts the odd pixel of padding to the right and below."""
    before = layer.padding // 2
    below, right = (
        (layer.side(side) - 1) * layer.stride + layer.size - side - before
        for side in map(int, features.shape[2:])
    )
    if below == right == before <= layer.size // 2:
        return F.max_pool2d(features, layer.size, layer.stride, before)
    padded = F.pad(features, (before, max(right, 0), before, max(below, 0)), value=-math.inf)
    return F.max_pool2d(padded, layer.size, layer.stride)

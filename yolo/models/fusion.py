"""Conv-BatchNorm fusion, for layers whose statistics are fixed.

Such a layer only scales and shifts, which the convolution before it can do to its few weights
instead of to every pixel. That pays on a CPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

ConvNorm = tuple[nn.Conv2d, nn.BatchNorm2d]


def fuse_for_inference(network: nn.Module, pairs: list[ConvNorm]) -> None:
    """For good: the BatchNorm layers leave the network."""
    for conv, norm in pairs:
        statistics = _statistics(norm)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, *statistics, norm.eps, norm.weight, norm.bias
        )
    fused = {norm for _, norm in pairs}
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if layer in fused:
                setattr(parent, name, _activation(layer))


@contextmanager
def fused_for_training(pairs: list[ConvNorm]) -> Iterator[None]:
    """Gradients reach both layers, which torch's fusion does not allow. The state dict stays."""
    for conv, norm in pairs:
        conv.forward = partial(_fused_forward, conv, norm)  # type: ignore[method-assign]
        norm.forward = _activation(norm).forward  # type: ignore[method-assign]
    try:
        yield
    finally:
        for conv, norm in pairs:
            del conv.forward, norm.forward


@torch.no_grad()
def find_fusable(network: nn.Module, example: Tensor) -> list[ConvNorm]:
    """`network` is in eval mode and returns a list of tensors."""
    from timm.layers.norm_act import BatchNormAct2d  # slow to load, and Darknet does without

    producers: dict[Tensor, nn.Conv2d] = {}
    pairs = []

    def record(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            producers[output] = layer
        elif isinstance(layer, nn.BatchNorm2d) and inputs[0] in producers:
            pairs.append((producers[inputs[0]], layer))

    plain = (nn.Conv2d, nn.BatchNorm2d, BatchNormAct2d)
    hooks = [m.register_forward_hook(record) for m in network.modules() if type(m) in plain]
    expected = network(example)
    for hook in hooks:
        hook.remove()
    # A network that also uses a convolution's output elsewhere shows here, and stays unfused.
    with fused_for_training(pairs):
        results = zip(network(example), expected, strict=True)
    return pairs if all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in results) else []


def _fused_forward(conv: nn.Conv2d, norm: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    mean, variance = _statistics(norm)
    scale = norm.weight * (variance + norm.eps).rsqrt()
    mean = mean if conv.bias is None else mean - conv.bias
    weight = conv.weight * scale.view(-1, 1, 1, 1)
    return conv._conv_forward(inputs, weight, norm.bias - mean * scale)


def _statistics(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None and norm.running_var is not None
    return norm.running_mean, norm.running_var


def _activation(norm: nn.Module) -> nn.Module:
    """timm's BatchNorm holds the activation too."""
    return getattr(norm, "act", nn.Identity())

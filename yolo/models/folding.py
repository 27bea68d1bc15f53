"""Skipping BatchNorm layers whose statistics are fixed.

Such a layer only scales and shifts, which the convolution before it can do to its few weights
instead of to every pixel. Gradients still reach both layers, and the state dict is unchanged.
"""

from functools import partial

import torch
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn


def fold_batch_norms(network: nn.Module, example: Tensor) -> None:
    """`network` is in eval mode and returns a list of tensors. Its statistics must stay fixed."""
    pairs, expected = _trace(network, example)
    for conv, norm in pairs:
        conv.forward = partial(_convolve, conv, norm)  # type: ignore[method-assign]
        rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
        norm.forward = rest.forward  # type: ignore[method-assign]
    # A network that also uses a convolution's output elsewhere shows here, and stays unfolded.
    with torch.no_grad():
        results = zip(network(example), expected, strict=True)
        if not all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in results):
            for conv, norm in pairs:
                del conv.forward, norm.forward


def _convolve(conv: nn.Conv2d, norm: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    mean = norm.running_mean if conv.bias is None else norm.running_mean - conv.bias
    return conv._conv_forward(
        inputs, conv.weight * scale.view(-1, 1, 1, 1), norm.bias - mean * scale
    )


@torch.no_grad()
def _trace(
    network: nn.Module, example: Tensor
) -> tuple[list[tuple[nn.Conv2d, nn.BatchNorm2d]], list[Tensor]]:
    """The convolutions that feed a BatchNorm directly, and the network's output."""
    makers: dict[Tensor, nn.Conv2d] = {}
    pairs = []

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            makers[output] = layer
        elif isinstance(layer, nn.BatchNorm2d) and inputs[0] in makers:
            pairs.append((makers[inputs[0]], layer))

    plain = (nn.Conv2d, nn.BatchNorm2d, BatchNormAct2d)
    hooks = [m.register_forward_hook(watch) for m in network.modules() if type(m) in plain]
    outputs = network(example)
    for hook in hooks:
        hook.remove()
    return pairs, outputs

"""Skipping BatchNorm layers whose statistics are fixed.

Such a layer only scales and shifts, which the convolution before it can do to its few weights
instead of to every pixel. Gradients still reach both layers, and the state dict is unchanged.
"""

from functools import cache

import torch
from torch import Tensor, nn


def fold_batch_norms(network: nn.Module, example: Tensor) -> None:
    """`network` is in eval mode and returns a list of tensors. Its statistics must stay fixed."""
    pairs, expected = _trace(network, example)
    for conv, norm in pairs:
        fold(conv, norm)
    # A network that also uses a convolution's output elsewhere shows here, and stays unfolded.
    with torch.no_grad():
        results = zip(network(example), expected, strict=True)
        if not all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in results):
            for conv, norm in pairs:
                del conv.forward, norm.forward


def fold(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """`norm` alone takes the output of `conv`."""
    settled = cache(lambda: _folded(conv, norm))

    def convolve(inputs: Tensor) -> Tensor:
        # A network that has begun to predict is not trained again.
        weights = settled() if torch.is_inference_mode_enabled() else _folded(conv, norm)
        return conv._conv_forward(inputs, *weights)

    conv.forward = convolve  # type: ignore[method-assign, assignment]
    rest = getattr(norm, "act", nn.Identity())  # timm's layer holds the activation too
    norm.forward = rest.forward  # type: ignore[method-assign]


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    mean = norm.running_mean if conv.bias is None else norm.running_mean - conv.bias
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - mean * scale


@torch.no_grad()
def _trace(
    network: nn.Module, example: Tensor
) -> tuple[list[tuple[nn.Conv2d, nn.BatchNorm2d]], list[Tensor]]:
    """The convolutions that feed a BatchNorm directly, and the network's output."""
    from timm.layers.norm_act import BatchNormAct2d  # slow to load, and `fold` does without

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

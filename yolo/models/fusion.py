"""Conv-BatchNorm fusion, for layers whose statistics are fixed.

Such a layer only scales and shifts, which the convolution before it can do to its few weights
instead of to every pixel.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

ConvNorm = tuple[nn.Conv2d, nn.BatchNorm2d]


def fuse_for_inference(network: nn.Module, pairs: list[ConvNorm]) -> None:
    """For good: the BatchNorm layers leave the network."""
    for conv, norm in pairs:
        statistics = statistics_of(norm)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, *statistics, norm.eps, norm.weight, norm.bias
        )
    fused = {norm for _, norm in pairs}
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if layer in fused:
                setattr(parent, name, activation_of(layer))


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
    fused, its_pairs = deepcopy((network, pairs))
    fuse_for_inference(fused, its_pairs)
    results = zip(fused(example), expected, strict=True)
    return pairs if all((a - b).abs().max() <= 1e-3 * b.abs().max() for a, b in results) else []


def statistics_of(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None and norm.running_var is not None
    return norm.running_mean, norm.running_var


def activation_of(norm: nn.Module) -> nn.Module:
    """timm's BatchNorm holds the activation too."""
    return getattr(norm, "act", nn.Identity())

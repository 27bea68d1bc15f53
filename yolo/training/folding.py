"""The weights that the convolutions use in training, all made at once before a forward pass.

Autocast would cast each weight on its own, there and back. And a BatchNorm with fixed statistics
only scales and shifts, which the convolution before it can do to its few weights instead of to
every pixel. Together the two were 200 of a step's kernels.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from yolo.models.fusion import ConvNorm, activation_of, statistics_of
from yolo.training.flat import flatten, unflatten


@contextmanager
def folded_weights(
    network: nn.Module, pairs: list[ConvNorm], in_float32: set[Tensor]
) -> Iterator[None]:
    """The state dict stays. A pair learns through its kernel and its norm's bias alone.

    `in_float32` are the weights of the layers that autocast does not cover.
    """
    norms = dict(pairs)
    convs = [m for m in network.modules() if type(m) is nn.Conv2d and m.weight not in in_float32]
    # The frozen ones apart, or autograd would go on to find their gradients too.
    groups = [[c for c in convs if c.weight.requires_grad == learns] for learns in (True, False)]
    folds = [_Fold(group, norms) for group in groups if group]
    hooks = [network.register_forward_pre_hook(fold.prepare) for fold in folds]
    replaced: dict[nn.Module, Callable[[Tensor], Tensor]] = {}
    replaced |= {conv: partial(fold.convolve, conv) for fold in folds for conv in fold.convs}
    replaced |= {norms[conv]: activation_of(norms[conv]).forward for conv in convs if conv in norms}
    for layer, forward in replaced.items():
        layer.forward = forward
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
        for layer in replaced:
            del layer.forward


class _Fold:
    @torch.no_grad()
    def __init__(self, convs: list[nn.Conv2d], norms: dict[nn.Conv2d, nn.BatchNorm2d]) -> None:
        self.convs, self._parameters, scales, shifts = convs, {}, [], []
        for conv in convs:
            scale, bias = conv.weight.new_ones(len(conv.weight)), conv.bias
            shift = torch.zeros_like(scale)
            if norm := norms.get(conv):
                mean, variance = statistics_of(norm)
                scale = norm.weight.requires_grad_(False) * (variance + norm.eps).rsqrt()
                own = 0 if bias is None else bias.requires_grad_(False)
                shift, bias = (own - mean) * scale, norm.bias
            self._parameters[conv, "weight"] = conv.weight
            scales.append(scale.view(-1, 1, 1, 1).expand_as(conv.weight))
            shifts.append(torch.zeros_like(conv.weight))
            if bias is not None:
                self._parameters[conv, "bias"] = bias
                scales.append(torch.ones_like(bias))
                shifts.append(shift)
        self._scales, self._shifts = flatten(scales), flatten(shifts)

    def prepare(self, *_: object) -> None:
        parameters = list(self._parameters.values())
        values = self._shifts.addcmul(flatten(parameters), self._scales)
        if torch.is_autocast_enabled(device := values.device.type):
            values = values.to(torch.get_autocast_dtype(device))
        self._ready = dict(zip(self._parameters, unflatten(values, parameters), strict=True))

    def convolve(self, conv: nn.Conv2d, inputs: Tensor) -> Tensor:
        return conv._conv_forward(
            inputs, self._ready[conv, "weight"], self._ready.get((conv, "bias"))
        )

"""A quick backward pass for depthwise convolutions on a CPU.

oneDNN has fast kernels only for the weight gradient of a kernel up to 3 wide, and for a strided
input gradient in float32. Its fallbacks are 20 to 100 times slower, and took half of a step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

STRIP = 3  # columns of a kernel


@contextmanager
def fast_depthwise(network: nn.Module) -> Iterator[None]:
    layers = [layer for layer in network.modules() if _is_plain_depthwise_on_cpu(layer)]
    for layer in layers:
        layer._conv_forward = partial(_forward, layer)  # type: ignore[assignment]
    try:
        yield
    finally:
        for layer in layers:
            del layer._conv_forward


def _is_plain_depthwise_on_cpu(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and layer.weight.is_cpu
        and 1 < layer.groups == layer.in_channels == layer.out_channels
        and (layer.dilation, layer.padding_mode) == ((1, 1), "zeros")
        and not isinstance(layer.padding, str)
    )


def _forward(conv: nn.Module, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return _Depthwise.apply(inputs, weight, bias, conv.stride, conv.padding)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, *window: Any
    ) -> Tensor:
        ctx.stride, ctx.padding = window
        outputs = F.conv2d(inputs, weight, bias, ctx.stride, ctx.padding, groups=len(weight))
        ctx.save_for_backward(inputs.to(outputs.dtype), weight)  # as autocast had it
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        window, (of_inputs, of_weight, of_bias, *_) = (
            (ctx.stride, ctx.padding),
            ctx.needs_input_grad,
        )
        return (
            _input_gradient(gradient, inputs, weight, *window) if of_inputs else None,
            _weight_gradient(gradient, inputs, weight, *window) if of_weight else None,
            gradient.sum((0, 2, 3)) if of_bias else None,
            None,
            None,
        )


def _input_gradient(
    gradient: Tensor, inputs: Tensor, weight: Tensor, stride: list[int], padding: list[int]
) -> Tensor:
    dtype = torch.float32 if max(stride) > 1 else gradient.dtype
    # torch.nn.grad.conv2d_input would lose channels-last. Only the shape of `like` is read.
    like = torch.empty_like(inputs, dtype=dtype)
    window = stride, padding, (1, 1), False, (0, 0), len(weight)
    return torch.ops.aten.convolution_backward(
        gradient.to(dtype), like, weight.to(dtype), None, *window, (True, False, False)
    )[0]


def _weight_gradient(
    gradient: Tensor, inputs: Tensor, weight: Tensor, stride: list[int], padding: list[int]
) -> Tensor:
    """A wide kernel is several narrow ones side by side, each on the input shifted along."""
    window = partial(conv2d_weight, grad_output=gradient, stride=stride, groups=len(weight))
    if weight.shape[3] <= STRIP:
        return window(inputs, weight.shape, padding=padding)
    span, strips = (gradient.shape[3] - 1) * stride[1], []
    for index, strip in enumerate(weight.split(STRIP, dim=3)):
        left = padding[1] - index * STRIP  # negative padding cuts
        right = span + strip.shape[3] - inputs.shape[3] - left
        shifted = F.pad(inputs, (left, right, padding[0], padding[0]))
        strips.append(window(shifted, strip.shape))
    return torch.cat(strips, dim=3)

"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own takes no convolution kernels, and iterates in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
ROUNDS = 4
POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # the paper's, for x, x³ and x⁵
STEP_SIZE = 0.2  # root mean square of an update, about AdamW's, so that the two share their rates


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})
        for group in self.param_groups:
            for weight in group["params"]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                gradients = [weight.grad for weight in weights]
                momenta = [self.state[weight]["momentum"] for weight in weights]
                torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
                nesterov = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)).flatten(2)
                size = STEP_SIZE * max(nesterov.shape[1:]) ** 0.5
                updates = orthogonalise(nesterov).reshape(-1, *shape).unbind()
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(weights, updates, alpha=-group["lr"] * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Newton-Schulz on [N, rows, columns], iterated on the smaller Gram matrix."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    first, third, fifth = POLYNOMIAL
    gram = matrices @ matrices.mT
    # This bounds the largest singular value more tightly than the matrix's norm, and saves a round.
    norm = gram.norm(dim=(1, 2), keepdim=True) + 1e-24
    gram, product = gram / norm, norm.rsqrt()
    for index in range(ROUNDS):
        factor = torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth)
        factor.diagonal(dim1=1, dim2=2).add_(first)
        product = factor @ product if index else factor * product
        if index < ROUNDS - 1:
            gram = factor @ gram @ factor
    return product @ matrices

"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own takes no convolution kernels, and iterates in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
ROUNDS = 5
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
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for shape, weights in alike.items():
                gradients = [weight.grad for weight in weights]
                momenta = [self.state[weight]["momentum"] for weight in weights]
                torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
                ahead = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)).flatten(2)
                size = STEP_SIZE * max(ahead.shape[1:]) ** 0.5
                updates = orthogonalise(ahead).reshape(-1, *shape).unbind()
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(weights, updates, alpha=-group["lr"] * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Newton-Schulz on [N, rows, columns]."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    first, third, fifth = POLYNOMIAL
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(ROUNDS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=first)
    return matrices

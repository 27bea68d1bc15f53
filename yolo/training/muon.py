"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own takes no convolution kernels, iterates in bfloat16, which most CPUs only emulate, and
launches some twenty kernels for each weight. Here all weights share those.
"""

from collections import Counter, defaultdict
from typing import Any

import torch
from torch import Tensor

from yolo.core.placement import round_up
from yolo.training.flat import flatten, unflatten

MOMENTUM = 0.9
ROUNDS = 4
POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # the paper's, for x, x³ and x⁵
STEP_SIZE = 0.2  # root mean square of an update, about AdamW's, so that the two share their rates
# Gram matrices are padded to these, so that many are iterated together.
MIN_RANK, RANK_UNIT = 96, 32


class Muon(torch.optim.Optimizer):
    """Each group's `lr` is a tensor, and every weight has a gradient at every step."""

    found_inf: Tensor | None = None  # as torch's fused optimisers have it: 1 skips the step

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})
        self._weights: list[Tensor] = []
        self._shapes: list[tuple[int, int, int]] = []  # of runs of weights: count, rows, columns
        for group in self.param_groups:
            group["params"].sort(key=_matrix_shape)
            self._weights += group["params"]
            counts = Counter(map(_matrix_shape, group["params"]))
            self._shapes += [(count, *shape) for shape, count in counts.items()]
        self._momentum = torch.zeros_like(flatten(self._weights))
        self.state[self._weights[0]]["momentum"] = self._momentum  # of all the weights

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        gradients = flatten([weight.grad for weight in self._weights])  # type: ignore[misc]
        if self.found_inf is not None:  # the momentum then stays as it is
            gradients = self._momentum.where(self.found_inf > 0, gradients)
        nesterov = gradients.lerp_(self._momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
        updates = torch.empty_like(nesterov)
        orthogonalise(self._matrices(nesterov), self._matrices(updates), STEP_SIZE)

        sizes = [sum(map(Tensor.numel, group["params"])) for group in self.param_groups]
        for group, own in zip(self.param_groups, updates.split(sizes), strict=True):
            weights, rate = group["params"], group["lr"]
            if self.found_inf is not None:
                rate = rate * (self.found_inf == 0)
            torch._foreach_mul_(weights, torch.rsub(rate, 1, alpha=group["weight_decay"]))
            torch._foreach_sub_(weights, unflatten(own.mul_(rate), weights))

    def _matrices(self, values: Tensor) -> list[Tensor]:
        parts = values.split([count * rows * columns for count, rows, columns in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]


def _matrix_shape(weight: Tensor) -> tuple[int, int]:
    return len(weight), weight.numel() // len(weight)


def orthogonalise(batches: list[Tensor], outputs: list[Tensor], rms: float) -> None:
    """Each batch is [N, rows, columns]. Its output gets that root mean square, roughly."""
    by_rank = defaultdict(list)
    for batch, output in zip(batches, outputs, strict=True):
        by_rank[max(MIN_RANK, round_up(min(batch.shape[1:]), RANK_UNIT))].append((batch, output))
    for padded_rank, pairs in by_rank.items():
        counts = [len(batch) for batch, _ in pairs]
        grams = batches[0].new_zeros(sum(counts), padded_rank, padded_rank)
        for (batch, _), gram in zip(pairs, grams.split(counts), strict=True):
            wide = batch if batch.shape[1] <= batch.shape[2] else batch.mT
            torch.bmm(wide, wide.mT, out=gram[:, : wide.shape[1], : wide.shape[1]])
        for (batch, output), root in zip(pairs, _inverse_root(grams).split(counts), strict=True):
            _, rows, columns = batch.shape
            root = root[:, : min(rows, columns), : min(rows, columns)]
            factors = (root, batch) if rows <= columns else (batch, root.mT)
            output.baddbmm_(*factors, beta=0, alpha=rms * max(rows, columns) ** 0.5)


def _inverse_root(gram: Tensor) -> Tensor:
    """Newton-Schulz, iterated on Gram matrices [N, rank, rank], which are the smaller."""
    first, third, fifth = POLYNOMIAL
    # This bounds the largest singular value more tightly than the matrix's norm, and saves a round.
    norm = gram.norm(dim=(1, 2), keepdim=True) + 1e-24
    gram, product = gram / norm, norm.rsqrt()
    for index in range(ROUNDS):
        factor = torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth)
        factor.diagonal(dim1=1, dim2=2).add_(first)
        product = factor @ product if index else factor * product
        if index < ROUNDS - 1:
            gram = factor @ gram @ factor
    return product

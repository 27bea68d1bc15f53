"""Box refinement: moving each side of a box to where the picture shows it.

A slot regresses a whole box from the object's centre, which takes many images to learn. Where an
object ends is a local matter, learnt from few. So each point of a finer map says, for each of the
four sides, how surely such a side passes near it and exactly where; the points along a proposal's
side then vote. Matrix products do the pooling: grid_sample has no deterministic gradient on CUDA.
"""

import torch
from torch import Tensor

EDGE_CHANNELS = 8  # for left, top, right and bottom: four logits, then four shifts
VOTE_RANGE = 0.15  # of the box's width or height: how far from the proposal a vote still counts
MAX_LOGIT = 10.0


def refine(boxes: Tensor, edges: Tensor, step: float) -> Tensor:
    """`boxes` [B, K, 4] after the vote of `edges` [B, EDGE_CHANNELS, H, W], `step` pixels apart."""
    # In steps. Pairs of opposite sides, each as [B, 2, K, 1].
    proposals = (boxes / step).transpose(1, 2)[..., None]
    x, y = proposals[:, 0::2], proposals[:, 1::2]
    rows, columns = (torch.arange(count, device=boxes.device) + 0.5 for count in edges.shape[2:])
    logits, shifts = edges.split(4, dim=1)
    weights = (MAX_LOGIT * (logits / MAX_LOGIT).tanh()).exp()
    (x_weights, y_weights), (x_shifts, y_shifts) = _by_axis(weights), _by_axis(shifts)
    x, y = (
        _vote(x, y, x_weights, x_shifts, rows, columns),
        _vote(y, x, y_weights.transpose(2, 3), y_shifts.transpose(2, 3), columns, rows),
    )
    return step * torch.stack([x, y], dim=2).flatten(1, 2).transpose(1, 2)


def _by_axis(maps: Tensor) -> tuple[Tensor, ...]:
    """[B, 4, H, W] to that of left and right, and that of top and bottom."""
    return maps.reshape(-1, 2, 2, *maps.shape[2:]).unbind(2)


def _vote(
    sides: Tensor, ends: Tensor, weights: Tensor, shifts: Tensor, along: Tensor, across: Tensor
) -> Tensor:
    """[B, 2, K] for `sides` that run between `ends`.

    `weights` and `shifts` are [B, 2, A, C], for points at A positions `along` the sides and C
    `across` them.
    """
    beside = (torch.minimum(along - ends[:, :1], ends[:, 1:] - along) + 1).clamp(0, 1)
    sigma = VOTE_RANGE * (sides[:, 1:] - sides[:, :1]) + 0.5
    near = (-0.5 * ((across - sides) / sigma).square()).clamp(min=-30).exp()
    pooled = beside @ torch.cat([weights, weights * (across + shifts)], dim=3)
    mass, votes = (pooled.reshape(*sides.shape[:3], 2, -1) * near[:, :, :, None]).sum(4).unbind(3)
    # The proposal has one vote, so it stands where the map is unsure.
    return (votes + sides[..., 0]) / (mass + 1)

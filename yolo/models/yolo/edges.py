"""Box refinement: moving each side of a box to where the picture shows it, and scoring it again.

A slot regresses a whole box from the object's centre, which takes many images to learn. Where an
object ends is a local matter, learnt from few. So each point of a finer map says, for each of the
four sides, how surely such a side passes near it, exactly where, and how good a box with that side
is; the points along a proposal's side then vote. Matrix products do the pooling: grid_sample has
no deterministic gradient on CUDA.
"""

import torch
from torch import Tensor

from yolo.models.batch import Refined

VOTE_RANGE = 0.15  # of the box's width or height: how far from the proposal a vote still counts
MAX_LOGIT = 10.0
HALF_SUPPORT = 4.0  # the weight of votes, for each step along a side, that gives a support of 0.5


def refine(boxes: Tensor, edges: Tensor, step: float) -> Refined:
    """`boxes` [B, K, 4] after the vote of `edges` [B, 12, H, W], whose points are `step` px apart.

    Its channels are four logits, four shifts and four quality logits, each for left, top, right
    and bottom. Formats 2 to 6 lack the last four.
    """
    proposals = boxes / step
    x, y = _by_axis(proposals.transpose(1, 2)[..., None])
    rows, columns = (torch.arange(count, device=boxes.device) + 0.5 for count in edges.shape[2:])
    points = torch.stack(torch.meshgrid(columns, rows, indexing="xy") * 2)
    logits, shifts, *qualities = edges.split(4, dim=1)
    weights = (MAX_LOGIT * (logits / MAX_LOGIT).tanh()).exp()
    # Boxes get worse if the weights also learn from the quality.
    maps = [weights, weights * (points + shifts), *(weights.detach() * one for one in qualities)]
    x_maps, y_maps = zip(*map(_by_axis, maps), strict=True)
    sums = [
        _pool(x, y, list(x_maps), rows, columns),
        _pool(y, x, [one.transpose(2, 3) for one in y_maps], columns, rows),
    ]
    mass, votes, *qualities = torch.stack(sums, dim=2).flatten(1, 2).transpose(1, 2).unbind(3)
    total = mass + 1  # the proposal has one vote, so it stands where the map is unsure
    quality = (qualities[0] / total.detach()).sum(2) if qualities else None
    return Refined(step * (votes + proposals) / total, mass, quality)


def support(proposals: Tensor, mass: Tensor, step: float) -> Tensor:
    """[B, K, 1], from 0 to 1: how surely the map shows the sides of `proposals` [B, K, 4]."""
    x1, y1, x2, y2 = (proposals * (HALF_SUPPORT / step)).split(1, dim=2)
    enough = torch.cat([y2 - y1, x2 - x1] * 2, dim=2) + HALF_SUPPORT
    return (mass / (mass + enough)).mean(2, keepdim=True)


def _by_axis(values: Tensor) -> tuple[Tensor, Tensor]:
    """[B, 4, ...] to that of left and right, and that of top and bottom."""
    x, y = values.reshape(-1, 2, 2, *values.shape[2:]).unbind(2)
    return x, y


def _pool(sides: Tensor, ends: Tensor, maps: list[Tensor], along: Tensor, across: Tensor) -> Tensor:
    """[B, 2, K, maps]: each map's sum around `sides` that run between `ends`, both [B, 2, K, 1].

    A map is [B, 2, A, C], for points at A positions `along` the sides and C `across` them.
    """
    start, end = ends.split(1, dim=1)
    beside = (torch.minimum(along - start, end - along) + 1).clamp(0, 1)
    sigma = VOTE_RANGE * (sides[:, 1:] - sides[:, :1]) + 0.5
    near = (-0.5 * ((across - sides) / sigma).square()).clamp(min=-30).exp()
    pooled = (beside @ torch.cat(maps, dim=3)).reshape(*sides.shape[:3], len(maps), -1)
    return (pooled * near[:, :, :, None]).sum(4)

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
    # Pairs of opposite sides, each as [B, 2, K, 1].
    proposals = boxes.transpose(1, 2)[..., None]
    x, y = proposals[:, 0::2], proposals[:, 1::2]
    x, y = _vote(x, y, edges[:, 0::2], step), _vote(y, x, edges[:, 1::2].transpose(2, 3), step)
    return torch.stack([x, y], dim=2).flatten(1, 2).transpose(1, 2)


def _vote(sides: Tensor, ends: Tensor, edges: Tensor, step: float) -> Tensor:
    """[B, 2, K] for `sides` that run between `ends`. `edges` is [B, 4, along them, across them]."""
    lengthwise, crosswise = (
        (torch.arange(count, device=sides.device) + 0.5) * step for count in edges.shape[2:]
    )
    logits, shifts = edges.split(2, dim=1)
    weights = (MAX_LOGIT * (logits / MAX_LOGIT).tanh()).exp()
    along = torch.minimum(lengthwise - ends[:, :1], ends[:, 1:] - lengthwise)
    along = (along / step + 1).clamp(0, 1)
    sigma = VOTE_RANGE * (sides[:, 1:] - sides[:, :1]) + step / 2
    across = (-0.5 * ((crosswise - sides) / sigma).square()).clamp(min=-30).exp()

    mass, votes = (
        (along @ part * across).sum(-1) for part in (weights, weights * (crosswise + shifts * step))
    )
    # The proposal has one vote, so it stands where the map is unsure.
    return (votes + sides[..., 0]) / (mass + 1)

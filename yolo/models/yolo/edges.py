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


def refine(boxes: Tensor, edges: Tensor, image_size: int) -> Tensor:
    """`boxes` [B, K, 4] after the vote of `edges` [B, EDGE_CHANNELS, S, S]."""
    side = int(edges.shape[-1])
    step = image_size / side
    positions = (torch.arange(side, device=boxes.device) + 0.5) * step

    # From here on the axes are: image, side of the box, along that side, across it.
    is_horizontal = (torch.arange(EDGE_CHANNELS, device=boxes.device) % 2 == 1)[:, None, None]
    logits, shifts = torch.where(is_horizontal, edges.transpose(2, 3), edges).split(4, dim=1)
    weights = (MAX_LOGIT * (logits / MAX_LOGIT).tanh()).exp()
    weighted_positions = torch.cat([weights, weights * (positions + shifts * step)], dim=-1)

    proposals = boxes.transpose(1, 2)[..., None]  # [B, 4, K, 1]
    left, top, right, bottom = proposals.split(1, dim=1)
    starts, ends = torch.cat([top, left] * 2, dim=1), torch.cat([bottom, right] * 2, dim=1)
    along = (torch.minimum(positions - starts, ends - positions) / step + 1).clamp(0, 1)
    sigma = VOTE_RANGE * torch.cat([right - left, bottom - top] * 2, dim=1) + step / 2
    across = (-0.5 * ((positions - proposals) / sigma).square()).clamp(min=-30).exp()

    mass, votes = (
        (part * across).sum(-1) for part in (along @ weighted_positions).split(side, dim=-1)
    )
    # The proposal has one vote, so it stands where the map is unsure.
    return ((votes + proposals[..., 0]) / (mass + 1)).transpose(1, 2)

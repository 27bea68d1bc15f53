"""Moving each side of a box to where the picture shows it.

A slot guesses a whole box from the object's middle, which takes many images to learn. Where an
object ends is a local matter, learnt from few. So each point of a finer map says, for each of the
four sides, how surely such a side passes near it and exactly where; the points along a guessed side
then vote. Matrix products do the pooling, since sampling has no repeatable gradient on CUDA.
"""

import torch
from torch import Tensor

EDGE_CHANNELS = 8  # for left, top, right and bottom: four logits, then four shifts
REACH = 0.15  # of the box's width or height: how far from the guess a vote still counts
MAX_LOGIT = 10.0


def refine(boxes: Tensor, edges: Tensor, image_size: int) -> Tensor:
    """`boxes` [B, K, 4] after the vote of `edges` [B, EDGE_CHANNELS, S, S]."""
    side = int(edges.shape[-1])
    step = image_size / side
    places = (torch.arange(side, device=boxes.device) + 0.5) * step

    # From here on the axes are: image, side of the box, along that side, across it.
    lying = (torch.arange(EDGE_CHANNELS, device=boxes.device) % 2 == 1)[:, None, None]
    logits, shifts = torch.where(lying, edges.transpose(2, 3), edges).split(4, dim=1)
    weights = (MAX_LOGIT * (logits / MAX_LOGIT).tanh()).exp()
    ballots = torch.cat([weights, weights * (places + shifts * step)], dim=-1)

    guesses = boxes.transpose(1, 2)[..., None]  # [B, 4, K, 1]
    left, top, right, bottom = guesses.split(1, dim=1)
    starts, ends = torch.cat([top, left] * 2, dim=1), torch.cat([bottom, right] * 2, dim=1)
    along = (torch.minimum(places - starts, ends - places) / step + 1).clamp(0, 1)
    reach = REACH * torch.cat([right - left, bottom - top] * 2, dim=1) + step / 2
    across = (-0.5 * ((places - guesses) / reach).square()).clamp(min=-30).exp()

    mass, votes = ((part * across).sum(-1) for part in (along @ ballots).split(side, dim=-1))
    # The guess has one vote, so it stands where the map is unsure.
    return ((votes + guesses[..., 0]) / (mass + 1)).transpose(1, 2)

"""What a loss compares: a network's outputs for a batch, and the batch's true boxes."""

from typing import NamedTuple

from torch import Tensor

LOSS_PARTS = ("box", "objectness", "class")
PADDING, CROWD = -1, -2


class Outputs(NamedTuple):
    """Raw values for B images and N slots."""

    offsets: Tensor  # [B, N, 4], which each network decodes to boxes
    objectness: Tensor  # [B, N] logits
    classes: Tensor  # [B, N, C] logits
    edges: Tensor | None = None  # see yolo/edges.py


class Decoded(NamedTuple):
    """What `Outputs` mean."""

    boxes: Tensor  # [B, N, 4]
    objectness: Tensor  # [B, N, 1] probabilities
    classes: Tensor  # [B, N, classes] scores, of the classes that the network reports


class Refined(NamedTuple):
    """K proposals after the second stage."""

    boxes: Tensor  # [B, K, 4]
    mass: Tensor  # [B, K, 4]: the weight of the votes on each side
    quality: Tensor | None  # [B, K]: the logit of each box's IoU with its object


class Targets(NamedTuple):
    """Padded to one shape, so that no step asks how many boxes there are."""

    boxes: Tensor  # [B, M, 4]
    labels: Tensor  # [B, M]: a class from 0, PADDING or CROWD
    unlabelled: Tensor | None = None  # [B, C]: 1 for a class that nobody looked for in that image

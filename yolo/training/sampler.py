"""Which regions each epoch sees: all that hold an object, and the backgrounds that fool the model.

This is hard negative mining. A background's difficulty is the highest objectness that the model
gave it in training, so measuring it costs no extra forward pass.
"""

import math

import numpy as np
import torch
from torch import Tensor

from yolo.core.boxes import Array

# An epoch's draws for each region with an object: for pictures without any, and for the empty parts
# of the others, where crops around the objects would miss much that looks like one.
BACKGROUND_IMAGES, EMPTY_REGIONS = 0.6, 0.3
UNSEEN = 1.0  # the difficulty of a background that no step has seen, so that those come first
MEMORY = 0.5  # a hard background stays likely for a few draws after one easy view of it
MIN_WEIGHT = 0.01  # an easy background may have become hard since it was last seen


class HardNegativeSampler:
    def __init__(
        self, visits: Array, background_images: int, batch_size: int, device: torch.device
    ) -> None:
        """`visits` is how often an epoch sees each region, on average; 0 for a background."""
        self._positives = torch.from_numpy(np.flatnonzero(visits))
        self._backgrounds = torch.from_numpy(np.flatnonzero(visits == 0))
        self._repeats = torch.from_numpy(visits)[self._positives] - 1
        self._repeat_count = int(self._repeats.sum())
        self.background_total = len(self._backgrounds)
        available = background_images, self.background_total - background_images
        self.background_count = sum(
            min(math.ceil(share * len(self._positives)), most)
            for share, most in zip((BACKGROUND_IMAGES, EMPTY_REGIONS), available, strict=True)
        )
        self.epoch_images = len(self._positives) + self._repeat_count + self.background_count
        self.epoch_steps = math.ceil(self.epoch_images / batch_size)
        # Both are part of a checkpoint.
        self.difficulty = torch.full((len(visits),), UNSEEN, device=device)
        self.order = torch.zeros(self.epoch_steps, batch_size, dtype=torch.long)

    def start_epoch(self, generator: torch.Generator) -> None:
        """Fill `order` with each step's regions."""
        regions = self._positives
        if count := self._repeat_count:
            again = torch.multinomial(self._repeats, count, replacement=True, generator=generator)
            regions = torch.cat([regions, regions[again]])
        regions = regions[torch.randperm(len(regions), generator=generator)]
        if count := self.background_count:
            weights = self.difficulty.cpu()[self._backgrounds] + MIN_WEIGHT
            drawn = self._backgrounds[torch.multinomial(weights, count, generator=generator)]
            regions = _interleave(regions, drawn[torch.randperm(count, generator=generator)])
        # The last batch is filled from the first, so that every step has one shape.
        self.order.view(-1).copy_(regions[torch.arange(self.order.numel()) % len(regions)])

    def update(self, regions: Tensor, objectness: Tensor) -> None:
        """`objectness` is each view's highest, outside its ignore regions."""
        before = self.difficulty[regions]
        after = objectness.maximum(MEMORY * before * (before < UNSEEN))
        self.difficulty.scatter_reduce_(0, regions, after, "amax", include_self=False)


def _interleave(first: Tensor, second: Tensor) -> Tensor:
    """Evenly, so that every batch has the same share of each."""
    positions = torch.cat([(torch.arange(len(part)) + 0.5) / len(part) for part in (first, second)])
    return torch.cat([first, second])[positions.argsort(stable=True)]

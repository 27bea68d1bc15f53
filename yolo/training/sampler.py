"""Which images each epoch sees: all that hold an object, and the backgrounds that fool the model.

This is hard negative mining. A background's difficulty is the highest objectness that the model
gave it in training, so measuring it costs no extra forward pass.
"""

import math

import torch
from torch import Tensor

from yolo.core.boxes import Array

BACKGROUNDS_PER_IMAGE = 0.6  # drawn in an epoch, for each image with an object
UNSEEN = 1.0  # the difficulty of a background that no step has seen, so that those come first
MEMORY = 0.5  # a hard background stays likely for a few draws after one easy view of it
MIN_WEIGHT = 0.01  # an easy background may have become hard since it was last seen


class HardNegativeSampler:
    def __init__(self, object_counts: Array, batch_size: int, device: torch.device) -> None:
        has_object = torch.from_numpy(object_counts > 0)
        self._positives, self._backgrounds = (
            has_object.nonzero()[:, 0],
            (~has_object).nonzero()[:, 0],
        )
        wanted = math.ceil(BACKGROUNDS_PER_IMAGE * len(self._positives))
        self.background_count = min(wanted, len(self._backgrounds))
        self.epoch_images = len(self._positives) + self.background_count
        self.epoch_steps = math.ceil(self.epoch_images / batch_size)
        # Both are part of a checkpoint.
        self.difficulty = torch.full((len(has_object),), UNSEEN, device=device)
        self.order = torch.zeros(self.epoch_steps, batch_size, dtype=torch.long)

    def start_epoch(self, generator: torch.Generator) -> None:
        """Fill `order` with each step's image indices."""
        images = self._positives[torch.randperm(len(self._positives), generator=generator)]
        if count := self.background_count:
            weights = self.difficulty.cpu()[self._backgrounds] + MIN_WEIGHT
            drawn = self._backgrounds[torch.multinomial(weights, count, generator=generator)]
            images = _interleave(images, drawn[torch.randperm(count, generator=generator)])
        # The last batch is filled from the first, so that every step has one shape.
        self.order.view(-1).copy_(images[torch.arange(self.order.numel()) % len(images)])

    def update(self, images: Tensor, objectness: Tensor) -> None:
        """`objectness` is each image's highest, outside its ignore regions."""
        before = self.difficulty[images]
        after = objectness.maximum(MEMORY * before * (before < UNSEEN))
        self.difficulty.scatter_reduce_(0, images, after, "amax", include_self=False)


def _interleave(first: Tensor, second: Tensor) -> Tensor:
    """Evenly, so that every batch has the same share of each."""
    positions = torch.cat([(torch.arange(len(part)) + 0.5) / len(part) for part in (first, second)])
    return torch.cat([first, second])[positions.argsort(stable=True)]

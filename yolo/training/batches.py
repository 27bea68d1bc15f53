"""The images, true boxes and input size of each step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolo.config.settings import Settings
from yolo.config.train import TrainParams
from yolo.core.boxes import sizes
from yolo.core.manifest import Manifest
from yolo.models.batch import Targets
from yolo.models.network import Network
from yolo.models.slots import Slots
from yolo.training import distributed
from yolo.training.images import ImageStore
from yolo.training.sampler import HardNegativeSampler
from yolo.training.schedules import epoch_sizes
from yolo.training.targets import TargetStore


class Batch(NamedTuple):
    indices: Tensor  # of the images in the manifest
    images: Tensor
    targets: Targets
    slots: Slots


def seed_for(*numbers: int) -> int:
    """Each epoch and step seeds its own random numbers, so a checkpoint needs no RNG state."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class Batches:
    """This process's share of every batch, from any step on."""

    def __init__(
        self, manifest: Manifest, model: Network, params: TrainParams, settings: Settings
    ) -> None:
        self._params, self._model, self._device = params, model, model.device
        self._sizes = epoch_sizes(model, sizes(manifest.truth.objects.boxes), params)
        self._targets = TargetStore(manifest, self._device)
        self.images = ImageStore(manifest, self._device, settings)
        self.sampler = HardNegativeSampler(manifest.object_counts, params.batch_size, self._device)

    def from_step(self, step: int) -> Iterator[Batch]:
        """Within an epoch, this takes the sampler's order as the checkpoint left it."""
        first_epoch, skipped = divmod(step, self.sampler.epoch_steps)
        for epoch in range(first_epoch, self._params.epochs):
            slots = self._model.slots(self._sizes[epoch])
            if not skipped:
                seed = seed_for(self._params.seed, epoch)
                self.sampler.start_epoch(torch.Generator().manual_seed(seed))
            order = self.sampler.order.unflatten(1, (distributed.world_size(), -1))[
                skipped:, distributed.rank()
            ]
            order, skipped = order.to(self._device), 0
            for indices, images in zip(order, self.images.batches(order), strict=True):
                yield Batch(indices, images, self._targets[indices], slots)

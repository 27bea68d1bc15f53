"""Which images each step sees, and at what size."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from yolo.boxes import sizes
from yolo.data.manifest import Manifest
from yolo.models.batch import Targets
from yolo.models.network import Network
from yolo.models.slots import Slots
from yolo.params import TrainParams
from yolo.settings import Settings
from yolo.training import team
from yolo.training.images import ImageStore
from yolo.training.optimise import epoch_sizes
from yolo.training.targets import TargetStore
from yolo.training.trainer import seed_for


class Batches:
    """This process's share of every batch, from any step on."""

    def __init__(
        self, manifest: Manifest, model: Network, params: TrainParams, settings: Settings
    ) -> None:
        self._params, self._model, self._device = params, model, model.mean.device
        self._count = len(manifest.files)
        self._sizes = epoch_sizes(model, sizes(manifest.truth.objects.boxes), params)
        self._targets = TargetStore(manifest, self._device)
        self.images = ImageStore(manifest, self._device, settings)
        self.epoch_steps = math.ceil(self._count / params.batch_size)

    def from_step(self, step: int) -> Iterator[tuple[Tensor, Targets, Slots]]:
        # The last batch is filled from the first, so that every step has one shape.
        places = torch.arange(self.epoch_steps * self._params.batch_size) % self._count
        first_epoch, skipped = divmod(step, self.epoch_steps)
        for epoch in range(first_epoch, self._params.epochs):
            slots = self._model.slots(self._sizes[epoch])
            chance = torch.Generator().manual_seed(seed_for(self._params.seed, epoch))
            order = torch.randperm(self._count, generator=chance)[places]
            order = order.view(self.epoch_steps, team.size(), -1)[skipped:, team.rank()]
            order, skipped = order.to(self._device), 0
            for positions, images in zip(order, self.images.batches(order), strict=True):
                yield images, self._targets[positions], slots

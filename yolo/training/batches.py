"""The images, true boxes and input size of each step."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolo.config.settings import Settings
from yolo.config.train import TrainParams
from yolo.core.boxes import Array, Size, sizes
from yolo.core.manifest import Manifest
from yolo.models.batch import Targets
from yolo.models.network import Network
from yolo.models.slots import Slots
from yolo.training import distributed
from yolo.training.augment import color_jitter, lay_out, place, render
from yolo.training.images import ImageStore
from yolo.training.regions import Regions
from yolo.training.sampler import HardNegativeSampler
from yolo.training.schedules import epoch_count, epoch_sizes
from yolo.training.targets import targets_in, unlabelled_in
from yolo.utils.parallel import map_ahead


class Batch(NamedTuple):
    regions: Tensor
    images: Tensor  # uint8 [B, height, width, 3]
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
        self._manifest, self._params, self._model = manifest, params, model
        self._workers, self._rank = settings.workers, distributed.rank()
        self._has_unlabelled = manifest.unlabelled.any()
        self.images = ImageStore(manifest, settings)
        self.regions = regions = Regions(manifest, model.spec.input_size)
        self.sampler = HardNegativeSampler(
            regions.visits, regions.background_images, params.batch_size, model.device
        )
        objects = manifest.truth.objects
        self.epochs = epoch_count(objects, self.sampler.epoch_steps, params)
        self.sizes = epoch_sizes(model, sizes(objects.boxes), self.epochs, params)

    def from_step(self, step: int) -> Iterator[Batch]:
        """Within an epoch, this takes the sampler's order as the checkpoint left it."""
        epoch_steps, device = self.sampler.epoch_steps, self._model.device
        first_epoch, skipped = divmod(step, epoch_steps)
        for epoch in range(first_epoch, self.epochs):
            size = self.sizes[epoch]
            if not skipped:
                seed = seed_for(self._params.seed, epoch)
                self.sampler.start_epoch(torch.Generator().manual_seed(seed))
            order = self.sampler.order.unflatten(1, (distributed.world_size(), -1))
            steps = enumerate(order[skipped:, self._rank].numpy(), epoch * epoch_steps + skipped)
            for parts in map_ahead(partial(self._cut, size), steps, self._workers, self._workers):
                regions, images, *targets = (
                    (part.pin_memory() if device.type == "cuda" else part).to(
                        device, non_blocking=True
                    )
                    for part in parts
                )
                yield Batch(regions, images, Targets(*targets), self._model.slots(size))
            skipped = 0

    def _cut(self, size: Size, numbered: tuple[int, Array]) -> list[Tensor]:
        (step, regions), params = numbered, self._params.augment
        generator = np.random.default_rng([self._params.seed, step, self._rank])
        views = lay_out(len(regions), size, params.mosaic, generator)
        images = self.regions.images[regions[views.sources]]
        focus = self.regions.focus(regions[views.sources], generator)
        zoom = np.divide(size, self._model.spec.input_size)
        picture_sizes, pictures = self._manifest.sizes[images], (self.images[n] for n in images)
        placements = place(views, picture_sizes, focus, zoom, params, generator)
        pixels = render(views, placements, picture_sizes, pictures, size)
        color_jitter(pixels, params.color, generator)
        boxes, labels, _ = targets_in(self._manifest.truth, images, views, placements)
        targets = [boxes, labels]
        if self._has_unlabelled:
            targets.append(unlabelled_in(self._manifest.unlabelled, images, views))
        return [torch.tensor(regions), torch.from_numpy(pixels), *targets]

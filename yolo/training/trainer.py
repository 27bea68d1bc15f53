"""One training step, and all that a step changes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from yolo.config.train import TrainParams
from yolo.models.assign import in_ignore_regions
from yolo.models.batch import LOSS_PARTS
from yolo.models.network import Network
from yolo.training import distributed
from yolo.training.batches import Batch, seed_for
from yolo.training.ema import ModelEma
from yolo.training.optimizers import build_optimizers
from yolo.training.sampler import HardNegativeSampler
from yolo.training.schedules import lr_factor


class Trainer:
    """Nothing in a step makes the host wait for the device."""

    def __init__(
        self,
        model: Network,
        params: TrainParams,
        sampler: HardNegativeSampler,
        epochs: int,
        precision: torch.dtype,
    ) -> None:
        self.model, self.params, self.precision = model, params, precision
        self.device, self.sampler, self.epoch_steps = model.device, sampler, sampler.epoch_steps
        self.forward = distributed.data_parallel(model)
        self.optimizers = build_optimizers(model, params)
        self.scaler = torch.GradScaler(self.device.type, enabled=precision == torch.float16)
        self.ema = ModelEma(model, params.ema)
        self.losses = torch.zeros(epochs, len(LOSS_PARTS), device=self.device)  # means
        self.steps, self.steps_done = epochs * self.epoch_steps, 0
        cuda = self.device.type == "cuda"
        self._seed = torch.cuda.manual_seed_all if cuda else torch.default_generator.manual_seed

    def step(self, batch: Batch) -> None:
        regions, images, targets, slots = batch
        self._seed(seed_for(self.params.seed, self.steps_done, 1 + distributed.rank()))
        with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
            outputs = self.forward(images.permute(0, 3, 1, 2))
        parts = self.model.loss(outputs, targets, slots)
        self.scaler.scale(parts.sum()).backward()
        objectness = outputs.objectness.detach().sigmoid() * ~in_ignore_regions(slots, targets)
        self.sampler.update(
            distributed.all_gather(regions), distributed.all_gather(objectness.amax(1).nan_to_num())
        )

        factor = lr_factor(self.steps_done, self.steps, self.params)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["initial_lr"] * factor
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.losses[self.steps_done // self.epoch_steps] += distributed.all_reduce_mean(
            parts.detach() / self.epoch_steps
        )
        self.steps_done += 1
        self.ema.update(self.steps_done)

    @contextmanager
    def evaluating(self) -> Iterator[Network]:
        """The model as it would be saved now: the averaged weights, in eval mode."""
        modes = [(module, module.training) for module in self.model.modules()]
        self.ema.swap()
        yield self.model.eval()
        self.ema.swap()
        for module, training in modes:
            module.training = training

    def state(self) -> dict[str, Tensor]:
        """The live tensors. Optimisers make theirs in the first step."""
        moments = [
            moment
            for optimizer in self.optimizers
            for group in optimizer.param_groups
            for weight in group["params"]
            for _, moment in sorted(optimizer.state[weight].items())
        ]
        scales = [value for value in vars(self.scaler).values() if isinstance(value, Tensor)]
        others = enumerate([*moments, *scales, *self.ema.tensors])
        return {
            **self.model.state_dict(prefix="model."),
            **{f"optimizer.{index}": tensor for index, tensor in others},
            "difficulty": self.sampler.difficulty,
            "order": self.sampler.order,
            "losses": self.losses,
            "steps_done": torch.tensor(self.steps_done),
        }

    def restore(self, saved: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])
        self.steps_done = int(saved["steps_done"])

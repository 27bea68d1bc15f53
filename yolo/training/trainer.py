"""One training step, and all that a step changes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from yolo.config.train import TrainParams
from yolo.models.assign import background_weights
from yolo.models.batch import LOSS_PARTS
from yolo.models.network import Network
from yolo.training import distributed
from yolo.training.batches import Batch, seed_for
from yolo.training.ema import ModelEma
from yolo.training.optimizers import Optimizers
from yolo.training.sampler import HardNegativeSampler
from yolo.training.schedules import lr_factor

LOSS_SCALE = 256.0  # at first. From torch's default, a short run would lose steps to overflows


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
        self.optimizers = Optimizers(model, params)
        is_float16 = precision == torch.float16
        self.scaler = torch.GradScaler(self.device.type, LOSS_SCALE, enabled=is_float16)
        self.ema = ModelEma(model, params.ema)
        self.losses = torch.zeros(epochs, len(LOSS_PARTS), device=self.device)  # means
        self.steps, self.steps_done = epochs * self.epoch_steps, 0
        cuda = self.device.type == "cuda"
        self._seed = torch.cuda.manual_seed_all if cuda else torch.default_generator.manual_seed

    def step(self, batch: Batch) -> None:
        step = self.steps_done
        self._seed(seed_for(self.params.seed, step, 1 + distributed.rank()))
        self.optimizers.schedule(lr_factor(step, self.steps, self.params))
        self.ema.schedule(step)
        self.losses[step // self.epoch_steps].add_(self.learn(batch), alpha=1 / self.epoch_steps)
        self.steps_done += 1

    def learn(self, batch: Batch) -> Tensor:
        """Gives the LOSS_PARTS. The batch's shapes alone decide its kernels and their constants."""
        regions, images, targets, slots = batch
        with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
            outputs = self.forward(images.permute(0, 3, 1, 2))
        background = background_weights(outputs, targets, slots)
        parts = self.model.loss(outputs, targets, slots, background)
        self.scaler.scale(parts.sum()).backward()
        self.scaler.unscale_(self.optimizers)  # type: ignore[arg-type]
        self.scaler.step(self.optimizers)  # type: ignore[arg-type]
        self.scaler.update()
        self.ema.update()

        alarms = (outputs.objectness.detach().sigmoid() * background).amax(1).nan_to_num()
        self.sampler.update(distributed.all_gather(regions), distributed.all_gather(alarms))
        return distributed.all_reduce_mean(parts.detach())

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
        """The live tensors, after a first step."""
        scales = [value for value in vars(self.scaler).values() if isinstance(value, Tensor)]
        others = enumerate([*self.optimizers.moments(), *scales, self.ema.average])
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

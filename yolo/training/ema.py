"""The exponential moving average of the weights."""

import torch

from yolo.models.network import Network
from yolo.training.flat import flatten, unflatten


class ModelEma:
    """torch's AveragedModel is not used: it reads a counter from the device at each step."""

    @torch.no_grad()
    def __init__(self, model: Network, decay: float) -> None:
        trainable = [weight for weight in model.parameters() if weight.requires_grad]
        statistics = [buffer for buffer in model.buffers() if buffer.is_floating_point()]
        self._live = trainable + statistics if decay else []
        self.average = flatten(self._live or [model.mean])
        self._decay, self._weight = decay, self.average.new_zeros(())

    def schedule(self, step: int) -> None:
        """A short memory at first, so that a short run is not held at its starting weights."""
        self._weight.fill_(1 - min(self._decay, (step + 1) / (step + 11)))

    @torch.no_grad()
    def update(self) -> None:
        if self._live:
            self.average.lerp_(flatten(self._live), self._weight)

    @torch.no_grad()
    def swap(self) -> None:
        """Put the average in the model, and the model's own weights here."""
        if self._live:
            own = flatten(self._live)
            torch._foreach_copy_(self._live, unflatten(self.average, self._live))
            self.average.copy_(own)

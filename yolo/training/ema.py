"""The exponential moving average of the weights."""

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from yolo.models.network import Network


class ModelEma:
    """torch's AveragedModel is not used: it reads a counter from the device at each step."""

    def __init__(self, model: Network, decay: float) -> None:
        trainable = [weight for weight in model.parameters() if weight.requires_grad]
        statistics = [buffer for buffer in model.buffers() if buffer.is_floating_point()]
        self._live = trainable + statistics if decay else []
        self.tensors = [tensor.detach().clone() for tensor in self._live]
        self._decay = decay

    def update(self, steps_done: int) -> None:
        # A short memory at first, so that a short run is not held at its starting weights.
        decay = min(self._decay, steps_done / (steps_done + 10))
        if self._live:
            get_ema_multi_avg_fn(decay)(self.tensors, self._live, None)

    @torch.no_grad()
    def swap(self) -> None:
        """Put the average in the model, and the model's own weights here."""
        for live, average in zip(self._live, self.tensors, strict=True):
            own = live.clone()
            live.copy_(average)
            average.copy_(own)

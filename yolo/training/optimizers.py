"""How the weights move: optimiser, schedules and the running average."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, optim
from torch.optim.swa_utils import get_ema_multi_avg_fn

from yolo.core.boxes import Array
from yolo.models.network import Network
from yolo.params import TrainParams
from yolo.training.muon import Muon

WARMUP = 0.05  # share of the steps
FULL_SIZE_FROM = 0.75  # share of the epochs
MIN_SIZE = 128  # pixels
MAX_MUON_RANK = 2048  # from here on, one matrix costs a CPU seconds a step
MIN_BOX = 1.5  # cells
OPTIMIZERS: dict[str, Callable[[list[dict[str, Any]]], optim.Optimizer]] = {
    "muon": Muon,
    "adamw": partial(optim.AdamW, fused=True),
    "adam": partial(optim.Adam, fused=True),
    "sgd": partial(optim.SGD, momentum=0.9, fused=True),
}


def build_optimizers(model: Network, params: TrainParams) -> list[optim.Optimizer]:
    """Each group's `peak` is its highest learning rate."""
    backbone_rate = params.backbone_rate if model.spec.is_pretrained else 1.0
    backbone = set(model.backbone.parameters())
    groups: dict[str, dict[tuple[float, float], list[Tensor]]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            rate = params.learning_rate * (backbone_rate if weight in backbone else 1)
            decay = params.weight_decay if weight.ndim > 1 else 0.0
            kind = params.optimizer
            if kind == "muon" and not _is_hidden_matrix(name, weight):
                kind = "adamw"
            groups.setdefault(kind, {}).setdefault((rate, decay), []).append(weight)
    return [
        OPTIMIZERS[kind](
            [{"params": w, "peak": rate, "weight_decay": d} for (rate, d), w in own.items()]
        )
        for kind, own in groups.items()
    ]


def _is_hidden_matrix(name: str, weight: Tensor) -> bool:
    """Not a bias, a depthwise or RGB kernel, a last layer, or too large to orthogonalise."""
    if weight.ndim < 2 or ".output." in name or "shared" in name:
        return False
    return weight.shape[1] > 3 and min(weight.flatten(1).shape) < MAX_MUON_RANK


def lr_factor(step: int, steps: int, params: TrainParams) -> float:
    if params.schedule == "constant":
        return 1.0
    return min(1.0, (step + 1) / (WARMUP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def epoch_sizes(model: Network, box_sizes: Array, params: TrainParams) -> list[int]:
    """Early epochs see smaller pictures, which cost less, unless the objects are small already."""
    full, cells = model.spec.image_size, [grid.cell for grid in model.spec.grids]
    small_box = float(np.quantile(np.sqrt(box_sizes.prod(axis=1)), 0.1))
    start = max(params.start_scale, MIN_SIZE / full, MIN_BOX * min(cells) / small_box)
    unit = math.lcm(32, *cells)
    scales = np.interp(range(1, params.epochs + 1), [0, FULL_SIZE_FROM * params.epochs], [start, 1])
    sizes = [
        full if scale >= 1 else min(full, max(1, int(scale * full // unit)) * unit)
        for scale in scales
    ]
    return [size if model.accepts(size) else full for size in sizes]


class ModelEma:
    """An exponential moving average. AveragedModel is not used: it reads a counter each step."""

    def __init__(self, model: Network, decay: float) -> None:
        learning = [weight for weight in model.parameters() if weight.requires_grad]
        statistics = [buffer for buffer in model.buffers() if buffer.is_floating_point()]
        self._live = learning + statistics if decay else []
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

"""The optimisers and their parameter groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, optim

from yolo.config.train import TrainParams
from yolo.models.network import Network, parameters_of
from yolo.training.muon import Muon

MAX_MUON_RANK = 2048  # from here on, one matrix costs a CPU seconds a step

Groups = list[dict[str, Any]]


def _sgd(groups: Groups) -> optim.SGD:
    """The fused kernel would make its momentum in the first step, and not if that overflows."""
    sgd = optim.SGD(groups, momentum=0.9, fused=True)
    for group in groups:
        for weight in group["params"]:
            sgd.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    return sgd


OPTIMIZERS: dict[str, Callable[[Groups], optim.Optimizer]] = {
    "muon": Muon,
    "adamw": partial(optim.AdamW, fused=True),
    "adam": partial(optim.Adam, fused=True),
    "sgd": _sgd,
}


class Optimizers:
    """A model's optimisers as one, so that an overflow of float16 skips the step of all."""

    # GradScaler then hands `found_inf` over on the device, and does not wait to read it.
    _step_supports_amp_scaling = True
    found_inf: Tensor | None = None

    def __init__(self, model: Network, params: TrainParams) -> None:
        groups = _groups(model, params)
        self._parts = [OPTIMIZERS[kind](own) for kind, own in groups.items()]
        self.param_groups = [group for part in self._parts for group in part.param_groups]
        self._initial_rates = model.mean.new_tensor([group["lr"] for group in self.param_groups])
        self._rates = self._initial_rates.clone()
        for group, rate in zip(self.param_groups, self._rates, strict=True):
            group["lr"] = rate

    def schedule(self, factor: float) -> None:
        """Of each group's initial learning rate."""
        torch.mul(self._initial_rates, factor, out=self._rates)

    def step(self) -> None:
        """The gradients are unscaled already."""
        for part in self._parts:
            part.found_inf = self.found_inf  # type: ignore[attr-defined]
            part.step()
            part.zero_grad()

    def moments(self) -> list[Tensor]:
        """Adam makes its own in the first step."""
        return [
            moment
            for part in self._parts
            for group in part.param_groups
            for weight in group["params"]
            for _, moment in sorted(part.state[weight].items())
        ]


def _groups(model: Network, params: TrainParams) -> dict[str, Groups]:
    """For each kind of optimiser."""
    backbone, outputs = parameters_of([model.backbone]), parameters_of(model.output_layers())
    depth_factors = model.transformer_rates()
    groups: dict[str, dict[tuple[float, float], list[Tensor]]] = {}
    for weight in model.parameters():
        if weight.requires_grad:
            rate, kind = params.learning_rate, params.optimizer
            if weight in backbone and model.spec.is_pretrained:
                rate *= params.backbone_rate * depth_factors.get(weight, 1)
            decay = params.weight_decay if weight.ndim > 1 else 0.0
            # Orthogonalising a transformer's many wide matrices would double the time of a step.
            for_adam = weight in outputs or weight in depth_factors or not _suits_muon(weight)
            if kind == "muon" and for_adam:
                kind = "adamw"
            groups.setdefault(kind, {}).setdefault((rate, decay), []).append(weight)
    return {
        kind: [{"params": w, "lr": rate, "weight_decay": d} for (rate, d), w in own.items()]
        for kind, own in groups.items()
    }


def _suits_muon(weight: Tensor) -> bool:
    """Not a bias, a depthwise or RGB kernel, or too large to orthogonalise."""
    if weight.ndim < 2:
        return False
    return weight.shape[1] > 3 and min(weight.flatten(1).shape) < MAX_MUON_RANK

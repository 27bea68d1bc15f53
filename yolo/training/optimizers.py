"""The optimisers and their parameter groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, optim

from yolo.config.train import TrainParams
from yolo.models.network import Network, parameters_of
from yolo.training.muon import Muon

MAX_MUON_RANK = 2048  # from here on, one matrix costs a CPU seconds a step
OPTIMIZERS: dict[str, Callable[[list[dict[str, Any]]], optim.Optimizer]] = {
    "muon": Muon,
    "adamw": partial(optim.AdamW, fused=True),
    "adam": partial(optim.Adam, fused=True),
    "sgd": partial(optim.SGD, momentum=0.9, fused=True),
}


def build_optimizers(model: Network, params: TrainParams) -> list[optim.Optimizer]:
    """Each group's `initial_lr` is what the schedule scales."""
    backbone_rate = params.backbone_rate if model.spec.is_pretrained else 1.0
    backbone, outputs = parameters_of([model.backbone]), parameters_of(model.output_layers())
    groups: dict[str, dict[tuple[float, float], list[Tensor]]] = {}
    for weight in model.parameters():
        if weight.requires_grad:
            rate = params.learning_rate * (backbone_rate if weight in backbone else 1)
            decay = params.weight_decay if weight.ndim > 1 else 0.0
            kind = params.optimizer
            if kind == "muon" and (weight in outputs or not _suits_muon(weight)):
                kind = "adamw"
            groups.setdefault(kind, {}).setdefault((rate, decay), []).append(weight)
    return [
        OPTIMIZERS[kind](
            [{"params": w, "initial_lr": rate, "weight_decay": d} for (rate, d), w in own.items()]
        )
        for kind, own in groups.items()
    ]


def _suits_muon(weight: Tensor) -> bool:
    """Not a bias, a depthwise or RGB kernel, or too large to orthogonalise."""
    if weight.ndim < 2:
        return False
    return weight.shape[1] > 3 and min(weight.flatten(1).shape) < MAX_MUON_RANK

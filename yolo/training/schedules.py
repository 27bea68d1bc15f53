"""The learning-rate schedule, and progressive resizing."""

import math

import numpy as np

from yolo.config.train import TrainParams
from yolo.core.boxes import Array
from yolo.models.network import Network

WARMUP = 0.05  # share of the steps
FULL_SIZE_FROM = 0.75  # share of the epochs
MIN_SIZE = 128  # pixels
MIN_BOX = 1.5  # cells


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

"""The length of a run, its learning rates, and progressive resizing."""

import math

import numpy as np

from yolo.config.train import TrainParams
from yolo.core.boxes import Array, Size, Truth
from yolo.models.network import Network

# How many images or crops `auto` trains on.
IMAGES, OBJECTS_POWER, CLASSES_POWER = 800, 0.5, 0.1
MIN_IMAGES, MIN_EPOCHS, MAX_EPOCHS = 6400, 4, 60
WARMUP = 0.05  # share of the steps
FULL_SIZE_FROM = 0.75  # share of the epochs
MIN_SIZE = 128  # pixels
MIN_BOX = 1.5  # cells


def lr_factor(step: int, steps: int, params: TrainParams) -> float:
    if params.schedule == "constant":
        return 1.0
    return min(1.0, (step + 1) / (WARMUP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def epoch_count(objects: Truth, epoch_steps: int, params: TrainParams) -> int:
    """`auto` gives more steps to more objects and classes, though not in proportion."""
    if params.epochs is not None:
        return params.epochs
    classes = len(np.unique(objects.labels))
    images = IMAGES * len(objects) ** OBJECTS_POWER * classes**CLASSES_POWER
    wanted, fewest = (round(n / params.batch_size / epoch_steps) for n in (images, MIN_IMAGES))
    return max(1, round(params.length * max(min(wanted, MAX_EPOCHS), fewest, MIN_EPOCHS)))


def epoch_sizes(model: Network, box_sizes: Array, epochs: int, params: TrainParams) -> list[Size]:
    """Early epochs see smaller pictures, which cost less, unless the objects are small already."""
    full, unit = model.spec.input_size, model.spec.stride
    small_box = float(np.quantile(np.sqrt(box_sizes.prod(axis=1)), 0.1))
    finest = min(grid.cell for grid in model.spec.grids)
    start = max(params.start_scale, MIN_SIZE / max(full), MIN_BOX * finest / small_box)

    def size_at(scale: float) -> Size:
        if scale >= 1:
            return full
        long_side = max(1, int(scale * max(full) // unit)) * unit
        width, height = (max(1, round(side * long_side / max(full) / unit)) * unit for side in full)
        size = min(width, full[0]), min(height, full[1])
        return size if model.accepts(size) else full

    return list(
        map(size_at, np.interp(range(1, epochs + 1), [0, FULL_SIZE_FROM * epochs], [start, 1]))
    )

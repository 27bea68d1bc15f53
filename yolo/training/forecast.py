"""How long a run will take, from its first steps."""

import math
import time

import numpy as np

from yolo.core.boxes import Size

WARM_UP, TIMED = 3, 10  # steps; the first ones allocate memory and choose kernels
FIXED_PIXELS = 100 * 100  # the optimiser costs about as much as an input this large


class Forecast:
    def __init__(self, epoch_sizes: list[Size], epoch_steps: int, first_step: int) -> None:
        costs = [math.prod(size) + FIXED_PIXELS for size in epoch_sizes]
        self._costs = np.repeat(costs, epoch_steps)[first_step:]
        self._steps, self._start = 0, 0.0

    def step(self) -> str | None:
        """Call it after each step. It gives the time that is left, once."""
        self._steps += 1
        if self._steps == WARM_UP:
            self._start = time.perf_counter()
        if self._steps != WARM_UP + TIMED:
            return None
        timed, left = np.split(self._costs[WARM_UP:], [TIMED])
        return _duration((time.perf_counter() - self._start) * left.sum() / timed.sum())


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"

"""The training images: held in memory as far as they fit, and the rest read as needed."""

from pathlib import Path

import numpy as np
import psutil

from yolo.config.settings import Settings
from yolo.core.boxes import Array
from yolo.core.manifest import Manifest
from yolo.core.pictures import read_resized
from yolo.utils.parallel import map_ahead

MEMORY_SHARE = 0.4  # of what is free; the rest is for activations
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class ImageStore:
    """Both ways give the same pixels, so the model does not depend on the machine's memory."""

    def __init__(self, manifest: Manifest, settings: Settings) -> None:
        self._paths, self._sizes = manifest.paths, manifest.sizes.tolist()
        ends = 3 * manifest.sizes.prod(axis=1).cumsum()
        self.held = int(np.searchsorted(ends, _budget(settings), "right"))
        self._pixels = list(map_ahead(self._read, range(self.held), settings.workers))

    def __getitem__(self, image: int) -> Array:
        """uint8 [height, width, 3], at the manifest's size."""
        return self._pixels[image] if image < self.held else self._read(image)

    def _read(self, image: int) -> Array:
        return read_resized(self._paths[image], lambda _: tuple(self._sizes[image]))[0]


def _budget(settings: Settings) -> float:
    if settings.image_memory_gb is not None:
        return settings.image_memory_gb * 1e9
    free: int = psutil.virtual_memory().available
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return MEMORY_SHARE * free / settings.processes

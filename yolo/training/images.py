"""Training images as uint8 batches: held on the device when they fit, else read as needed."""

from collections.abc import Iterator
from pathlib import Path

import psutil
import torch
from torch import Tensor

from yolo.config.settings import Settings
from yolo.core.manifest import Manifest
from yolo.core.pictures import read_batches

MEMORY_SHARE = 0.4  # of what is free; the rest is for activations
LOADING_BATCH = 64
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class ImageStore:
    """Both ways give the same batches, so the model does not depend on the machine's memory."""

    def __init__(self, manifest: Manifest, device: torch.device, settings: Settings) -> None:
        self._paths, self._size = manifest.paths, manifest.image_size
        self._device, self._workers = device, settings.workers
        self._held: Tensor | None = None

        count = len(self._paths)
        if count * self._size**2 * 3 <= _budget(device, settings):
            held = torch.empty(count, self._size, self._size, 3, dtype=torch.uint8, device=device)
            chunks = [chunk.tolist() for chunk in torch.arange(count).split(LOADING_BATCH)]
            for part, images in zip(held.split(LOADING_BATCH), self._read(chunks), strict=True):
                part.copy_(images)
            self._held = held

    @property
    def streams(self) -> bool:
        return self._held is None

    def batches(self, order: Tensor) -> Iterator[Tensor]:
        """[B, S, S, 3] for each row of image positions in `order`."""
        if (held := self._held) is None:
            return self._read(order.tolist())
        return (held.index_select(0, images) for images in order)

    def _read(self, order: list[list[int]]) -> Iterator[Tensor]:
        paths = ([self._paths[image] for image in images] for images in order)
        for pixels in read_batches(paths, self._size, self._workers):
            batch = torch.from_numpy(pixels)
            if self._device.type == "cuda":
                batch = batch.pin_memory()
            yield batch.to(self._device, non_blocking=True)


def _budget(device: torch.device, settings: Settings) -> float:
    if settings.image_memory_gb is not None:
        return settings.image_memory_gb * 1e9
    if device.type == "cuda":
        return MEMORY_SHARE * torch.cuda.mem_get_info(device)[0]
    free: int = psutil.virtual_memory().available
    if CONTAINER_LIMIT.exists() and (limit := CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return MEMORY_SHARE * free / settings.processes

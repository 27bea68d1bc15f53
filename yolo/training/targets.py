"""A split's true boxes, on the device."""

import numpy as np
import torch
from torch import Tensor

from yolo.core.manifest import Manifest
from yolo.models.batch import CROWD, PADDING, Targets


class TargetStore:
    def __init__(self, manifest: Manifest, device: torch.device) -> None:
        truth = manifest.truth
        starts = truth.starts(len(manifest.files))
        self._starts = torch.tensor(starts, device=device)
        self._offsets = torch.arange(int(np.diff(starts).max()), device=device)
        self._boxes = torch.tensor(truth.boxes, dtype=torch.float32, device=device)
        self._labels = torch.tensor(np.where(truth.crowds, CROWD, truth.labels), device=device)

    def __getitem__(self, images: Tensor) -> Targets:
        indices = self._starts[images, None] + self._offsets
        real = indices < self._starts[images + 1, None]
        return Targets(
            self._boxes[indices * real], self._labels[indices * real].where(real, PADDING)
        )

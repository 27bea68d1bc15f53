"""Detections on validation images at a few points of a run, for the curve of their mAP.

Training never reads them, and they need no labels, so correcting a label does not retrain.
"""

import math
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from yolo.config.fields import MIN_SCORE
from yolo.core import tiling
from yolo.core.boxes import Array, Detections
from yolo.core.manifest import Snapshot
from yolo.core.pictures import read_header, read_upright
from yolo.core.spec import ModelSpec
from yolo.models.network import Network
from yolo.utils.parallel import in_batches, map_ahead

MIN_POINTS, MAX_POINTS = 2, 5
MIN_WINDOWS = 16  # at each point; a window is as many pixels as an image of a training batch
BUDGET = 0.1  # pixels detected on for each pixel trained on, which takes over twice as long
ATTENTION_BUDGET = 0.02  # a frozen transformer trains cheaply, and whole pictures cost it more
# Fixed and plain, so that a change to the `detect` params or code does not retrain.
NMS_IOU, CANDIDATES_PER_DETECTION = 0.4, 3


class Monitor:
    def __init__(
        self,
        paths: list[Path],
        spec: ModelSpec,
        epochs: int,
        epoch_steps: int,
        batch_size: int,
        workers: int,
    ) -> None:
        steps, window = epochs * epoch_steps, math.prod(spec.input_size)
        affordable = int((ATTENTION_BUDGET if spec.has_attention else BUDGET) * steps * batch_size)
        points = min(steps, MAX_POINTS, max(MIN_POINTS, affordable // MIN_WINDOWS))
        sizes = [
            read_header(path).upright if spec.keeps_shape else spec.input_size for path in paths
        ]
        pixels = np.cumsum([math.prod(size) for size in sizes])
        count = 1 + int(np.searchsorted(pixels, window * max(MIN_WINDOWS, affordable // points)))
        self._images = list(zip(paths, sizes, strict=True))[:count]
        self._epoch_steps, self._batch_pixels, self._workers = (
            epoch_steps,
            batch_size * window,
            workers,
        )
        self.steps = [steps * point // points for point in range(1, points + 1) if paths]
        # Part of a checkpoint: [D, 8] of step, image, box, score and label.
        self.table = torch.empty(0, 8, dtype=torch.float64)

    def detect(self, model: Network, step: int) -> Snapshot:
        """`model` is in eval mode."""
        tables: list[Tensor] = []
        batches = in_batches(self._images, self._batch_pixels, lambda image: math.prod(image[1]))
        for batch in batches:
            pictures = map_ahead(read_upright, [path for path, _ in batch], self._workers)
            views = list(map(tiling.View, pictures, [size for _, size in batch]))
            all_found = tiling.detect(partial(_run, model), model.spec, views)
            for (pixels, size), found in zip(views, all_found, strict=True):
                found[:, :4] *= np.tile(np.divide(pixels.shape[1::-1], size), 2)
                tables.append(torch.from_numpy(np.insert(found, [0, 0], [step, len(tables)], 1)))
        self.table = torch.cat([self.table, *tables])
        return self.snapshot(step)

    def snapshot(self, step: int) -> Snapshot:
        table = self.table[self.table[:, 0] == step].numpy()
        images, labels = table[:, [1, 7]].astype(int).T
        detections = Detections(images, labels, table[:, 2:6], table[:, 6])
        return Snapshot(step / self._epoch_steps, len(self._images), detections)


def _run(model: Network, pixels: Array) -> Array:
    images = torch.from_numpy(pixels).to(model.device).permute(0, 3, 1, 2).float()
    found = [
        _suppress(one, model.spec.max_detections) for one in model.rows(images, clip=True).cpu()
    ]
    return np.concatenate([np.insert(one.double().numpy(), 0, n, 1) for n, one in enumerate(found)])


def _suppress(predictions: Tensor, max_detections: int) -> Tensor:
    """One image's [N, 5 + classes] to [D, 6] of box, score and label, the best first."""
    class_scores, labels = predictions[:, 5:].max(1)
    candidates = min(CANDIDATES_PER_DETECTION * max_detections, len(labels))
    scores, best = (predictions[:, 4] * class_scores).topk(candidates)
    scores, best = scores[scores >= MIN_SCORE], best[scores >= MIN_SCORE]
    boxes, labels = box_convert(predictions[best, :4], "cxcywh", "xyxy"), labels[best]
    kept = batched_nms(boxes, scores, labels, NMS_IOU)[:max_detections]
    return torch.column_stack([boxes, scores, labels])[kept]

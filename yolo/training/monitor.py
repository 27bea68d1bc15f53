"""Detections on validation images at a few points of a run, for the curve of their mAP.

Training never reads them, and they need no labels, so correcting a label does not retrain.
"""

from pathlib import Path

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from yolo.config.fields import MIN_SCORE
from yolo.core.boxes import Detections
from yolo.core.manifest import Snapshot
from yolo.core.pictures import read_batches
from yolo.models.network import Network
from yolo.utils.parallel import in_batches

MIN_POINTS, MAX_POINTS = 2, 5
MIN_IMAGES = 16
BUDGET = 0.1  # images detected on for each image trained on, which takes over twice as long
# Fixed and plain, so that a change to the `detect` params or code does not retrain.
NMS_IOU, CANDIDATES_PER_DETECTION = 0.4, 3


class Monitor:
    def __init__(
        self, paths: list[Path], epochs: int, epoch_steps: int, batch_size: int, workers: int
    ) -> None:
        steps = epochs * epoch_steps
        affordable = int(BUDGET * steps * batch_size)
        points = min(steps, MAX_POINTS, max(MIN_POINTS, affordable // MIN_IMAGES))
        self._paths = paths[: max(MIN_IMAGES, affordable // points)]
        self._epoch_steps, self._batch_size, self._workers = epoch_steps, batch_size, workers
        self.steps = [steps * point // points for point in range(1, points + 1) if paths]
        # Part of a checkpoint: [D, 8] of step, image, label, box and score.
        self.table = torch.empty(0, 8, dtype=torch.float64)

    def detect(self, model: Network, step: int) -> Snapshot:
        """`model` is in eval mode."""
        tables: list[Tensor] = []
        batches = in_batches(self._paths, self._batch_size)
        for pixels in read_batches(batches, model.spec.image_size, self._workers):
            images = torch.from_numpy(pixels).to(model.device).permute(0, 3, 1, 2).float()
            for predictions in model.rows(images, clip=True).cpu():
                found = _suppress(predictions, model.spec.max_detections).double()
                origin = found.new_tensor([step, len(tables)]).expand(len(found), 2)
                tables.append(torch.cat([origin, found], dim=1))
        self.table = torch.cat([self.table, *tables])
        return self.snapshot(step)

    def snapshot(self, step: int) -> Snapshot:
        table = self.table[self.table[:, 0] == step].numpy()
        images, labels = table[:, 1:3].astype(int).T
        detections = Detections(images, labels, table[:, 3:7], table[:, 7])
        return Snapshot(step / self._epoch_steps, len(self._paths), detections)


def _suppress(predictions: Tensor, max_detections: int) -> Tensor:
    """One image's [N, 5 + classes] to [D, 6] of label, box and score, the best first."""
    class_scores, labels = predictions[:, 5:].max(1)
    candidates = min(CANDIDATES_PER_DETECTION * max_detections, len(labels))
    scores, best = (predictions[:, 4] * class_scores).topk(candidates)
    scores, best = scores[scores >= MIN_SCORE], best[scores >= MIN_SCORE]
    boxes, labels = box_convert(predictions[best, :4], "cxcywh", "xyxy"), labels[best]
    kept = batched_nms(boxes, scores, labels, NMS_IOU)[:max_detections]
    return torch.column_stack([labels, boxes, scores])[kept]

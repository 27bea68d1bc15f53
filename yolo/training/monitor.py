"""Validation mAP at a few points of a run. It is only logged: training never reads it."""

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from yolo.boxes import Detections
from yolo.data.manifest import Manifest
from yolo.data.pictures import read_batches
from yolo.evaluation.average_precision import mean_average_precision
from yolo.models.network import Network
from yolo.parallel import in_batches
from yolo.params import LOWEST_SCORE

COLUMNS = ("epoch", "images", "map", "map50")
MIN_POINTS, MAX_POINTS = 2, 5
MIN_IMAGES = 8
# Images scored for each image trained on. Scoring one takes under half as long.
BUDGET = 0.1
# Fixed, so that a change to the `detect` params or code does not retrain.
NMS_IOU, CANDIDATES_PER_DETECTION = 0.4, 3


class Monitor:
    def __init__(self, manifest: Manifest, steps: int, batch_size: int, workers: int) -> None:
        affordable = int(BUDGET * steps * batch_size)
        points = min(steps, MAX_POINTS, max(MIN_POINTS, affordable // MIN_IMAGES))
        self._paths = manifest.paths[: max(MIN_IMAGES, affordable // points)]
        self._truth = manifest.truth[manifest.truth.images < len(self._paths)]
        self._batch_size, self._workers = batch_size, workers
        points = points if len(self._truth.objects) else 0
        self.steps = [steps * point // points for point in range(1, points + 1)]
        self.scores = torch.zeros(points, 2, dtype=torch.float64)  # part of a checkpoint

    def measure(self, model: Network, step: int) -> float:
        """Record map and map50 of `model`, which is in eval mode, and return the first."""
        found: list[Tensor] = []
        batches = in_batches(self._paths, self._batch_size)
        for pixels in read_batches(batches, model.spec.image_size, self._workers):
            images = torch.from_numpy(pixels).to(model.mean.device).permute(0, 3, 1, 2).float()
            limit = CANDIDATES_PER_DETECTION * model.spec.max_detections
            found += [_detect(one, limit) for one in model.rows(images, clip=True).cpu()]
        table = torch.cat(found).double().numpy()
        indices = np.repeat(np.arange(len(found)), [len(one) for one in found])
        detections = Detections(indices, table[:, 5].astype(int), table[:, :4], table[:, 4])
        scores = mean_average_precision(detections, self._truth)
        self.scores[self.steps.index(step)] = torch.tensor(scores, dtype=torch.float64)
        return scores[0]

    def history(self, epoch_steps: int) -> list[dict[str, float]]:
        return [
            dict(zip(COLUMNS, [step / epoch_steps, len(self._paths), *scores], strict=True))
            for step, scores in zip(self.steps, self.scores.tolist(), strict=True)
        ]


def _detect(predictions: Tensor, max_candidates: int) -> Tensor:
    """One image's [N, 5 + classes] to [D, 6] of box, score and label, the best first."""
    class_scores, labels = predictions[:, 5:].max(1)
    scores, best = (predictions[:, 4] * class_scores).topk(min(max_candidates, len(labels)))
    scores, best = scores[scores >= LOWEST_SCORE], best[scores >= LOWEST_SCORE]
    boxes, labels = box_convert(predictions[best, :4], "cxcywh", "xyxy"), labels[best]
    return torch.column_stack([boxes, scores, labels])[batched_nms(boxes, scores, labels, NMS_IOU)]

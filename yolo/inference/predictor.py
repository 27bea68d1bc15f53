"""Running a model file on pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from yolo.boxes import Array, Detections
from yolo.data.pictures import read_batches, read_header
from yolo.device import prepare_device
from yolo.inference.suppress import suppress
from yolo.models.file import load_model
from yolo.models.slots import Slots
from yolo.params import DetectParams
from yolo.settings import Settings, load_settings

BATCH_PIXELS = 16 * 256 * 256


class Predictor:
    """Needs only the model file: no params, dataset or network."""

    def __init__(
        self, path: Path | str, params: DetectParams | None = None, settings: Settings | None = None
    ) -> None:
        self._params, self._settings = params or DetectParams(), settings or load_settings()
        self.device = prepare_device(self._settings)
        self._model = load_model(Path(path)).on(self.device)
        self._model.backbone.speed_up_for(self.device)
        self.spec = self._model.spec
        self._slots = Slots(self.spec.grids, self.spec.image_size, self.device)

    def predict(self, files: Sequence[Path | str], min_score: float = 0.25) -> Detections:
        """Boxes are in each upright picture's own pixels; `images` are positions in `files`."""
        paths, size = [Path(file) for file in files], self.spec.image_size
        step = max(1, BATCH_PIXELS // size**2)
        batches = [paths[start : start + step] for start in range(0, len(paths), step)]
        pixels = read_batches(batches, size, self._settings.workers)
        found = [
            rows
            for batch in tqdm(pixels, total=len(batches), unit="batch", delay=2)
            for rows in self._detect(batch, min_score)
        ]
        images = np.repeat(np.arange(len(found)), [len(rows) for rows in found])
        table = np.concatenate([np.empty((0, 6)), *found])
        scales = np.array([read_header(path).upright * 2 for path in paths]).reshape(-1, 4) / size
        return Detections(
            images, table[:, 5].astype(int), table[:, :4] * scales[images], table[:, 4]
        )

    @torch.inference_mode()
    def _detect(self, pixels: Array, min_score: float) -> list[Array]:
        """For each picture of uint8 [B, S, S, 3], rows of box, score and label."""
        outputs = self._model(torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2))
        boxes = self._slots.decode(outputs.offsets).clamp(0, self.spec.image_size)
        class_scores, labels = outputs.classes.softmax(-1).max(-1)
        scores = outputs.objectness.sigmoid() * class_scores
        return [
            torch.column_stack(suppress(*image, min_score, self._params)).numpy()
            for image in zip(boxes.cpu(), scores.cpu(), labels.cpu(), strict=True)
        ]

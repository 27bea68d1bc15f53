"""The detections of many files as one table, which is what scoring takes."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path

import numpy as np

from yolo.config.detect import DEFAULT_THRESHOLD, DetectParams
from yolo.config.settings import Settings
from yolo.core.boxes import Array, Detections
from yolo.inference.detector import Detector
from yolo.utils.progress import progress_bar


class Predictor:
    def __init__(
        self, path: Path | str, params: DetectParams | None = None, settings: Settings | None = None
    ) -> None:
        self._detector = Detector.load(path, params=params, settings=settings)
        self.spec, self.device = self._detector.engine.spec, self._detector.engine.device

    def predict(
        self,
        files: Sequence[Path | str],
        min_score: float = DEFAULT_THRESHOLD,
        source_sizes: Array | None = None,
    ) -> Detections:
        """Boxes are in each upright picture's own pixels; `images` are positions in `files`.

        Extracted files get the scale of their originals, whose `source_sizes` are [N, 2].
        """
        return detection_table(self._detector, files, min_score, source_sizes)


def detection_table(
    detector: Detector, files: Sequence[Path | str], min_score: float, source_sizes: Array | None
) -> Detections:
    """As `Predictor.predict`. The detector's own threshold stays."""
    detector = copy(detector)
    sizes = [] if source_sizes is None else map(tuple, source_sizes.tolist())
    detector.source_sizes = dict(zip(map(Path, files), sizes, strict=False))
    detector.threshold = min_score
    found = list(progress_bar(detector.stream(files), total=len(files), unit="image", delay=2))
    return Detections(
        np.repeat(np.arange(len(found)), [len(one) for one in found]),
        np.concatenate([np.empty(0, dtype=int), *(one.labels for one in found)]),
        np.concatenate([np.empty((0, 4)), *(one.boxes for one in found)]),
        np.concatenate([np.empty(0), *(one.scores for one in found)]),
    )

"""A model file, run on pictures. The pipeline, the command and programs all come through here."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, overload

import numpy as np
from PIL import Image

from yolo.config.detect import DEFAULT_THRESHOLD, DetectParams, Threshold
from yolo.config.schema import validate
from yolo.config.settings import Placement, Settings, load_settings
from yolo.core.boxes import Array
from yolo.core.pictures import BadPicture, Header, Picture, read_square
from yolo.core.spec import ModelSpec, require_file
from yolo.errors import UserError
from yolo.utils.parallel import in_batches, map_ahead

if TYPE_CHECKING:
    import torch

BATCH_PIXELS = 16 * 256 * 256
CONFIDENT = 0.1  # a limit that cuts only lower scores than this loses nothing of use

logger = logging.getLogger(__name__)


class Engine(Protocol):
    spec: ModelSpec
    params: DetectParams
    device: str

    def run(self, pixels: Array, threshold: float) -> Array:
        """uint8 [B, S, S, 3] to the table of `postprocess`, at least down to `threshold`."""


@dataclass(frozen=True)
class Prediction:
    """What was found in one picture, the best first."""

    size: tuple[int, int]  # width and height of the upright picture
    boxes: Array  # [N, 4] of x1, y1, x2, y2 in its pixels
    scores: Array
    labels: Array  # positions in the model's classes
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)


class Detector:
    def __init__(self, engine: Engine, threshold: float, workers: int) -> None:
        self.engine, self.threshold, self._workers = engine, threshold, workers
        self.classes, self._has_warned = engine.spec.classes, False

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        threshold: float = DEFAULT_THRESHOLD,
        params: DetectParams | None = None,
        settings: Settings | None = None,
        *,
        weights: str | PathLike[str] | None = None,
        names: str | PathLike[str] | None = None,
        device: "str | torch.device | None" = None,
    ) -> Self:
        """A .safetensors model, a Darknet cfg with `weights` and `names`, or a .onnx model.

        The last holds its `params`, and needs no torch. `device` is as YOLO_DEVICE, and wins.
        """
        path, settings = Path(path), settings or load_settings()
        threshold = validate(Threshold, {"threshold": threshold}, "detecting").threshold
        if device is not None:
            chosen = validate(Placement, {"device": str(device)}, "detecting").device
            settings = settings.model_copy(update={"device": chosen})
        require_file(path)
        if weights or names or not is_onnx(path):
            from yolo.inference.torch_engine import TorchEngine
            from yolo.models.file import load_model

            engine = TorchEngine(
                load_model(path, weights, names), params or DetectParams(), settings
            )
            return cls(engine, threshold, settings.workers)
        if params:
            raise UserError(f"{path} holds the detect params that it was exported with")
        from yolo.inference.onnx_engine import OnnxEngine

        return cls(OnnxEngine(path, settings), threshold, settings.workers)

    @overload
    def __call__(self, pictures: Picture) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, pictures: Iterable[Picture]) -> list[Prediction]: ...
    def __call__(self, pictures: Picture | Iterable[Picture]) -> Prediction | list[Prediction]:
        """One prediction for a path, an RGB array or a PIL image; a list for several."""
        one_array = isinstance(pictures, np.ndarray) and pictures.ndim != 4
        if one_array or isinstance(pictures, str | PathLike | Image.Image):
            return next(self.stream([pictures]))  # type: ignore[list-item]
        return list(self.stream(pictures))

    def stream(self, pictures: Iterable[Picture]) -> Iterator[Prediction]:
        """In order, with only a few batches in memory."""
        for outcome in self.attempt(pictures):
            if isinstance(outcome, BadPicture):
                raise outcome
            yield outcome

    def attempt(self, pictures: Iterable[Picture]) -> Iterator[Prediction | BadPicture]:
        """As `stream`, but an unreadable picture gives its error and the rest go on."""
        size = self.engine.spec.image_size
        batch_size = max(1, BATCH_PIXELS // size**2)

        def read(picture: Picture) -> tuple[Array, Header] | BadPicture:
            try:
                return read_square(picture, size)
            except BadPicture as error:
                return error

        # Only files wait for a thread: the caller may fill the same array or image again.
        items = (p if isinstance(p, str | PathLike) else read(p) for p in pictures)
        squares = map_ahead(
            lambda item: read(item) if isinstance(item, str | PathLike) else item,
            items,
            self._workers,
            ahead=max(batch_size, self._workers),
        )
        for batch in in_batches(squares, batch_size):
            found = self._detect([square for square in batch if isinstance(square, tuple)])
            yield from (next(found) if isinstance(square, tuple) else square for square in batch)

    def _detect(self, squares: list[tuple[Array, Header]]) -> Iterator[Prediction]:
        pixels = np.stack([pixels for pixels, _ in squares])
        table = self.engine.run(pixels, self.threshold)
        scores = table[:, 5] * table[:, 6]
        for image, (_, header) in enumerate(squares):
            kept = (table[:, 0] == image) & (scores >= self.threshold)
            self._warn_if_cut(scores[kept])
            boxes = table[kept, 1:5].astype(float) / pixels.shape[1]
            if self.engine.params.clip:  # rounding can leave a cut box just outside
                boxes = boxes.clip(0, 1)
            labels = table[kept, 7].astype(int)
            names = [self.classes[label] for label in labels]
            size = header.upright
            yield Prediction(size, boxes * (size * 2), scores[kept].astype(float), labels, names)

    def _warn_if_cut(self, scores: Array) -> None:
        limit = self.engine.params.max_detections
        if len(scores) == limit and scores.min() >= CONFIDENT and not self._has_warned:
            self._has_warned = True
            logger.warning(
                f"A picture has more than the limit of {limit} detections, and the rest are lost: "
                "raise detect.max_detections."
            )


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"

"""A model file, run on pictures. The pipeline, the command and programs all come through here."""

import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, overload

import numpy as np
from PIL import Image

from yolo.config.detect import DEFAULT_THRESHOLD, DetectParams, Scale, Threshold, Zoom
from yolo.config.schema import validate
from yolo.config.settings import Placement, Settings, load_settings
from yolo.core.boxes import Array, Size
from yolo.core.pictures import BadPicture, Picture, read_header, read_resized
from yolo.core.scaling import scaled
from yolo.core.spec import ModelSpec, require_file
from yolo.core.tiling import View, detect
from yolo.errors import UserError
from yolo.inference.zoom import MIN_EVIDENCE, detect_at_better_size
from yolo.utils.parallel import in_batches, map_ahead

if TYPE_CHECKING:
    import torch

BATCH_PIXELS = 16 * 256 * 256
MIN_PIXEL_COUNT = 64 * 64  # for a picture that is tiny, or cannot be read
CONFIDENT = 0.1  # a limit that cuts only lower scores than this loses nothing of use

logger = logging.getLogger(__name__)


class Engine(Protocol):
    spec: ModelSpec
    params: DetectParams
    device: str

    def run(self, pixels: Array, threshold: float) -> Array:
        """uint8 [B, H, W, 3] to the table of `postprocess`, at least down to `threshold`."""


@dataclass(frozen=True)
class Prediction:
    """What was found in one picture, the best first."""

    size: Size  # width and height of the upright picture
    boxes: Array  # [N, 4] of x1, y1, x2, y2 in its pixels
    scores: Array
    labels: Array  # positions in the model's classes
    names: list[str]
    scale: float = 1.0  # the network's pixels for each of the picture's

    def __len__(self) -> int:
        return len(self.names)


class _Decoded(NamedTuple):
    pixels: Array
    size: Size  # of the upright picture
    input_sizes: list[Size]


class Detector:
    def __init__(
        self, engine: Engine, threshold: float, workers: int, scale: Scale = "auto"
    ) -> None:
        if scale != "auto" and not engine.spec.keeps_shape:
            size = "{} x {}".format(*engine.spec.input_size)
            raise UserError(f"scale: this model stretches every picture to {size}")
        self._scale = scale
        self.source_sizes: dict[Path, Size] = {}  # of files that are resized copies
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
        scale: Scale = "auto",
    ) -> Self:
        """A .safetensors model, a Darknet cfg with `weights` and `names`, or a .onnx model.

        The last holds its `params`, and needs no torch. `device` is as YOLO_DEVICE, and wins.
        `scale` resizes each picture: `auto` as in training, `fit` to the model's size, or a factor.
        """
        path, settings = Path(path), settings or load_settings()
        threshold = validate(Threshold, {"threshold": threshold}, "detecting").threshold
        scale = validate(Zoom, {"scale": scale}, "detecting").scale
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
            return cls(engine, threshold, settings.workers, scale)
        if params:
            raise UserError(f"{path} holds the detect params that it was exported with")
        from yolo.inference.onnx_engine import OnnxEngine

        return cls(OnnxEngine(path, settings), threshold, settings.workers, scale)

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
        # Only files wait for a thread: the caller may fill the same array or image again.
        items = (Path(p) if isinstance(p, str | PathLike) else self._read(p) for p in pictures)
        ready = map_ahead(
            lambda item: self._read(item) if isinstance(item, Path) else item,
            items,
            self._workers,
            ahead=max(BATCH_PIXELS, self._workers * self.engine.spec.image_size**2),
            weight=self._pixel_count,
        )
        for batch in in_batches(ready, BATCH_PIXELS, self._pixel_count):
            found = self._detect([item for item in batch if isinstance(item, _Decoded)])
            yield from (next(found) if isinstance(item, _Decoded) else item for item in batch)

    def _input_sizes(self, picture: Picture, size: Size) -> list[Size]:
        """What the network sees it at: one size, or two to choose from."""
        spec = self.engine.spec
        size = self.source_sizes.get(picture, size) if isinstance(picture, Path) else size
        if not spec.scaling:
            return [spec.input_size]
        if self._scale == "fit":
            return [scaled(size, spec.image_size / max(size))]
        scales = spec.scaling.scales(size) if self._scale == "auto" else [self._scale]
        return [scaled(size, scale) for scale in scales[: 2 if spec.keeps_shape else 1]]

    def _read(self, picture: Picture) -> "_Decoded | BadPicture":
        spec = self.engine.spec

        def decoded_size(size: Size) -> Size:
            """Tiles are enlarged one at a time."""
            largest = self._input_sizes(picture, size)[-1]
            return min(largest, size, key=math.prod) if spec.keeps_shape else largest

        try:
            pixels, header = read_resized(picture, decoded_size)
        except BadPicture as error:
            return error
        if not spec.keeps_shape:  # from the size at which it was extracted, as in training
            return _Decoded(pixels, header.upright, [spec.input_size])
        return _Decoded(pixels, header.upright, self._input_sizes(picture, header.upright))

    def _pixel_count(self, item: "Path | _Decoded | BadPicture") -> int:
        """What it takes to hold and to run, so that large pictures come one at a time."""
        sizes = item.input_sizes if isinstance(item, _Decoded) else []
        if isinstance(item, Path):
            with suppress(BadPicture):  # reading it says why
                sizes = self._input_sizes(item, read_header(item).upright)
        return max([MIN_PIXEL_COUNT, *map(math.prod, sizes)])

    def _detect(self, batch: list["_Decoded"]) -> Iterator[Prediction]:
        spec, run = self.engine.spec, partial(self._run, self.threshold)
        views = [View(one.pixels, one.input_sizes[0]) for one in batch if not one.input_sizes[1:]]
        plain = iter(detect(run, spec, views))
        for pixels, size, input_sizes in batch:
            if input_sizes[1:]:
                probe = partial(self._run, min(self.threshold, MIN_EVIDENCE))
                found, seen = detect_at_better_size(probe, spec, pixels, *input_sizes)
                found = found[found[:, 4] >= self.threshold]
            else:
                found, seen = next(plain), input_sizes[0]
            boxes, labels = found[:, :4] / (seen * 2), found[:, 5].astype(int)
            if self.engine.params.clip:  # rounding can leave a cut box just outside
                boxes = boxes.clip(0, 1)
            names = [self.classes[label] for label in labels]
            scale = max(seen) / max(size)
            yield Prediction(size, boxes * (size * 2), found[:, 4], labels, names, scale)

    def _run(self, threshold: float, pixels: Array) -> Array:
        table = self.engine.run(pixels, threshold)
        scores = table[:, 5] * table[:, 6]
        table = np.column_stack([table[:, :5], scores, table[:, 7]])[scores >= threshold]
        for image in range(len(pixels)):
            self._warn_if_cut(table[table[:, 0] == image, 5])
        return table.astype(float)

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

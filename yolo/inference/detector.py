"""A model file, run on pictures. The pipeline, the command and programs all come through here."""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, overload

import numpy as np
from PIL import Image

from yolo.config.detect import (
    DEFAULT_THRESHOLD,
    DetectParams,
    Scale,
    Threshold,
    Thresholds,
    Zoom,
    require_classes,
    thresholds_by_label,
)
from yolo.config.schema import validate
from yolo.config.settings import Placement, Settings, load_settings
from yolo.core.boxes import Array, Size
from yolo.core.pictures import BadPicture, Opened, Picture
from yolo.core.scaling import scaled
from yolo.core.spec import ModelSpec, require_file
from yolo.core.tiling import View, detect
from yolo.errors import UserError
from yolo.inference.prediction import Prediction
from yolo.inference.video import Frame, Source, Video, is_video, public_name, read_pages
from yolo.inference.zoom import MIN_EVIDENCE, detect_at_better_size
from yolo.utils.parallel import Item, Result, in_batches, map_ahead

if TYPE_CHECKING:
    import torch

__all__ = ["Detector", "Prediction", "is_onnx"]

MIN_AHEAD, MAX_AHEAD = 2**20, 2**23  # the network's pixels, in pictures that threads work on
BYTES_A_PIXEL = 32  # so many that a waiting picture holds weigh as one of those
MIN_PIXEL_COUNT = 64 * 64  # for a picture that is tiny, or cannot be read
ENDLESS = 2**62
CONFIDENT = 0.1  # a limit that cuts only lower scores than this loses nothing of use

logger = logging.getLogger(__name__)


class Engine(Protocol):
    spec: ModelSpec
    params: DetectParams
    device: str
    threshold: Thresholds | None  # that the model file carries
    batch_pixels: int  # that keep its device busy; 0 if threads had better take a picture each

    def run(self, pixels: Array, threshold: float, threaded: bool = True) -> Array:
        """uint8 [B, H, W, 3] to the table of `postprocess`, at least down to `threshold`.

        Unless `threaded` it should use one core, as other threads run it too.
        """


class _Job(NamedTuple):
    """A picture on its way: opened, and then decoded."""

    picture: Opened | Array
    size: Size  # of the upright picture
    input_sizes: list[Size]  # what the network sees it at: one size, or two to choose from
    weight: int  # what it takes to hold and to run, so that large pictures come one at a time


class Detector:
    def __init__(
        self,
        engine: Engine,
        threshold: Thresholds | None,
        workers: int,
        scale: Scale = "auto",
        classes: Sequence[str] | None = None,
    ) -> None:
        if scale != "auto" and not engine.spec.keeps_shape:
            size = "{} x {}".format(*engine.spec.input_size)
            raise UserError(f"scale: this model stretches every picture to {size}")
        self.engine, self.classes = engine, engine.spec.classes
        self._scale, self._workers, self._has_warned = scale, workers, False
        self.source_sizes: dict[Path, Size] = {}  # of files that are resized copies
        wanted = [classes] if isinstance(classes, str) else classes
        require_classes("classes", wanted or [], self.classes)
        self.reported_classes = [name for name in self.classes if wanted is None or name in wanted]
        self.threshold = next(
            t for t in (threshold, engine.threshold, DEFAULT_THRESHOLD) if t is not None
        )

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        threshold: Thresholds | None = None,
        params: DetectParams | None = None,
        settings: Settings | None = None,
        *,
        weights: str | PathLike[str] | None = None,
        names: str | PathLike[str] | None = None,
        device: "str | torch.device | None" = None,
        scale: Scale = "auto",
        classes: Sequence[str] | None = None,
    ) -> Self:
        """A .safetensors model, a Darknet cfg with `weights` and `names`, or a .onnx model.

        The last holds its `params` and `threshold`, and needs no torch. `device` is as
        YOLO_DEVICE, and wins. `classes` names the only ones to report.
        `scale` resizes each picture: `auto` as in training, `fit` to the model's size, or a factor.
        """
        path, settings = Path(path), settings or load_settings()
        scale = validate(Zoom, {"scale": scale}, "detecting").scale
        if device is not None:
            chosen = validate(Placement, {"device": str(device)}, "detecting").device
            settings = settings.model_copy(update={"device": chosen})
        require_file(path)
        engine: Engine
        if weights or names or not is_onnx(path):
            from yolo.inference.torch_engine import TorchEngine
            from yolo.models.file import load_model

            network = load_model(path, weights, names)
            engine = TorchEngine(network, params or DetectParams(), settings)
        elif params:
            raise UserError(f"{path} holds the detect params that it was exported with")
        else:
            from yolo.inference.onnx_engine import OnnxEngine

            engine = OnnxEngine(path, settings)
        return cls(engine, threshold, settings.workers, scale, classes)

    @property
    def threshold(self) -> Thresholds:
        """The lowest score: one for all classes, or by class name."""
        return self._threshold

    @threshold.setter
    def threshold(self, value: Thresholds) -> None:
        checked = validate(Threshold, {"threshold": value}, "detecting").threshold
        by_label = thresholds_by_label(checked, self.classes)
        is_reported = np.isin(self.classes, self.reported_classes)
        self._threshold, self._min_scores = checked, np.where(is_reported, by_label, np.inf)

    @overload
    def __call__(self, pictures: Picture) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, pictures: Iterable[Picture]) -> list[Prediction]: ...
    def __call__(self, pictures: Picture | Iterable[Picture]) -> Prediction | list[Prediction]:
        """One prediction for a path, an RGB array or a PIL image; a list for several."""
        if _is_one(pictures):
            return next(self._detect([self._decoded(self._job(pictures))]))  # type: ignore[arg-type]
        return list(self.stream(pictures))  # type: ignore[arg-type]

    def stream(self, pictures: Source | Iterable[Picture], stride: int = 1) -> Iterator[Prediction]:
        """In order, with only a few pictures in memory. Those before an error all come first.

        It takes pictures; or one video, camera number, stream address or file of several pages.
        `stride` takes only every so many frames or pictures.
        """
        if not isinstance(stride, int) or stride < 1:
            raise UserError(f"stride: should be a whole number from 1, got {stride!r}")
        for outcome in self.attempt(self._pictures_of(pictures, stride)):
            if isinstance(outcome, BadPicture):
                raise outcome
            yield outcome

    def attempt(
        self, pictures: Iterable[Picture | Opened | Frame]
    ) -> Generator[Prediction | BadPicture, None, None]:
        """As `stream`, but an unreadable picture gives its error and the rest go on."""
        frames: deque[Frame | None] = deque()
        failures: list[Exception] = []

        def jobs() -> Iterator[_Job | BadPicture]:
            try:
                for picture in pictures:
                    frames.append(picture if isinstance(picture, Frame) else None)
                    yield _caught(self._job, picture)
            except Exception as error:  # the caller's own, which must not cost it its results
                failures.append(error)

        for outcome in self._outcomes(jobs()):
            frame = frames.popleft()
            yield replace(outcome, frame=frame) if isinstance(outcome, Prediction) else outcome
        if failures:
            raise failures.pop()

    def _pictures_of(
        self, source: Source | Iterable[Picture], stride: int
    ) -> Iterable[Picture | Opened | Frame]:
        if is_video(source):
            return Video(source, stride, self._workers)  # type: ignore[arg-type]
        if isinstance(source, str | PathLike) and (opened := Opened(source)).has_pages:
            return read_pages(opened, stride)
        return [source] if _is_one(source) else islice(source, 0, None, stride)  # type: ignore

    def _outcomes(self, jobs: Iterator[_Job | BadPicture]) -> Iterator[Prediction | BadPicture]:
        """Threads decode ahead. Where pictures are small enough, they also run one each."""
        workers, batch_pixels = self._workers, self.engine.batch_pixels
        wanted = max(MIN_AHEAD, 2 * workers * self.engine.spec.image_size**2)
        ahead = max(batch_pixels, min(wanted, MAX_AHEAD))

        def work(job: _Job) -> _Job | Prediction:
            job = self._decoded(job)
            if (
                batch_pixels
                or job.weight > ahead
                or math.prod(job.input_sizes[-1]) * workers > ahead
            ):
                return job
            return next(self._detect([job], threaded=False))

        def weight(item: object) -> int:
            return item.weight if isinstance(item, _Job) else MIN_PIXEL_COUNT

        ready = map_ahead(
            lambda job: _caught(work, job) if isinstance(job, _Job) else job,
            jobs,
            workers,
            ahead,
            weight,
        )
        for batch in in_batches(ready, batch_pixels, weight):
            found = self._detect([item for item in batch if isinstance(item, _Job)])
            yield from (next(found) if isinstance(item, _Job) else item for item in batch)

    def _job(self, picture: Picture | Opened | Frame) -> _Job:
        """It takes all that it needs now: the caller may fill the same array or file again."""
        if isinstance(picture, Frame | Opened):
            opened = picture.picture if isinstance(picture, Frame) else picture
        elif is_video(picture):
            name = public_name(picture)  # type: ignore[arg-type]
            raise BadPicture(f"{name}: is a video; give it alone to `detector.stream`")
        elif (opened := Opened(picture)).has_pages:
            logger.warning(f"{opened.name}: only page 1 is read; `detector.stream(it)` reads all.")
        size = opened.header.upright
        original = self.source_sizes.get(Path(opened.name)) if self.source_sizes else None
        input_sizes = self._input_sizes(original or size)
        is_borrowed = isinstance(picture, np.ndarray | Image.Image)
        held = 0 if is_borrowed else opened.held_bytes // BYTES_A_PIXEL
        if isinstance(picture, Frame) and picture.is_live:
            held = ENDLESS  # so that it does not wait for the frames after it
        job = _Job(
            opened, size, input_sizes, max(MIN_PIXEL_COUNT, math.prod(input_sizes[-1]), held)
        )
        return self._decoded(job) if is_borrowed else job

    def _input_sizes(self, size: Size) -> list[Size]:
        spec = self.engine.spec
        if not spec.scaling:
            return [spec.input_size]
        if self._scale == "fit":
            return [scaled(size, spec.image_size / max(size))]
        scales = spec.scaling.scales(size) if self._scale == "auto" else [self._scale]
        return [scaled(size, scale) for scale in scales[: 2 if spec.keeps_shape else 1]]

    def _decoded(self, job: _Job) -> _Job:
        spec, largest = self.engine.spec, job.input_sizes[-1]
        if not isinstance(job.picture, Opened):
            return job
        if not spec.keeps_shape:  # from the size at which it was extracted, as in training
            return job._replace(picture=job.picture.read(largest), input_sizes=[spec.input_size])
        # Tiles are enlarged one at a time.
        return job._replace(picture=job.picture.read(min(largest, job.size, key=math.prod)))

    def _detect(self, batch: list[_Job], threaded: bool = True) -> Iterator[Prediction]:
        spec, lowest = self.engine.spec, min(1.0, float(self._min_scores.min()))
        pixels = [np.asarray(job.picture) for job in batch]
        pairs = list(zip(pixels, batch, strict=True))
        views = [View(one, job.input_sizes[0]) for one, job in pairs if not job.input_sizes[1:]]
        plain = iter(detect(partial(self._run, lowest, threaded), spec, views))
        for one, (_, size, input_sizes, _) in pairs:
            if input_sizes[1:]:
                probe = partial(self._run, min(lowest, MIN_EVIDENCE), threaded)
                found, seen = detect_at_better_size(probe, spec, one, *input_sizes)
            else:
                found, seen = next(plain), input_sizes[0]
            found = found[found[:, 4] >= self._min_scores[found[:, 5].astype(int)]]
            boxes, labels = found[:, :4] / (seen * 2), found[:, 5].astype(int)
            if self.engine.params.clip:  # rounding can leave a cut box just outside
                boxes = boxes.clip(0, 1)
            names = [self.classes[label] for label in labels]
            scale = max(seen) / max(size)
            yield Prediction(size, boxes * (size * 2), found[:, 4], labels, names, scale)

    def _run(self, threshold: float, threaded: bool, pixels: Array) -> Array:
        table = self.engine.run(pixels, threshold, threaded)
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


def _caught(step: Callable[[Item], Result], item: Item) -> Result | BadPicture:
    try:
        return step(item)
    except BadPicture as error:
        return error


def _is_one(pictures: object) -> bool:
    one_array = isinstance(pictures, np.ndarray) and pictures.ndim != 4
    return one_array or isinstance(pictures, str | PathLike | Image.Image | int)


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"

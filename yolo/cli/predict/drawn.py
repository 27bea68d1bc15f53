"""Copies of the pictures and videos with their detections drawn on."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from yolo.cli.predict.inputs import Source
from yolo.cli.predict.output import Result, Write, partial_path
from yolo.core.boxes import Size
from yolo.data.tree import OUTPUT_MARK
from yolo.errors import UserError
from yolo.inference.drawing import draw_boxes
from yolo.utils.files import fitting, write_whole

if TYPE_CHECKING:
    import av

JPEG_QUALITY, MAX_JPEG_SIDE = 92, 65_500
NAME_ROOM = len(".partial.mp4")
TIME_BASE = Fraction(1, 60_000)  # about the finest that MPEG-4 has
QUANTISER = "4"  # of 1 to 31; the lower, the finer
# In fragments a video plays whenever the run stops. Closing makes a plain MP4 of it.
FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "500000", "flush_packets": "1"}


@contextmanager
def drawing_writer(
    folder: Path, workers: int, is_whole: Callable[[Source], bool]
) -> Iterator[Write]:
    """A picture becomes a JPEG and a video an MP4, with that suffix added if it has another.

    A video keeps a partial name unless `is_whole` says that its source was read to the end.
    """
    pending: deque[Future[None]] = deque()
    taken: set[Path] = set()  # by the pending pictures
    video: _VideoFile | None = None

    def target(name: Path, suffix: str) -> Path:
        (parent := folder / name.parent).mkdir(parents=True, exist_ok=True)
        stem = name.stem if name.suffix.lower() == suffix else name.name
        own = name.suffix if name.suffix.lower() == suffix else suffix
        while (path := parent / (fitting(stem, NAME_ROOM) + own)) in taken or path.exists():
            stem += suffix  # a.png beside a.png.jpg
        return path

    def write_picture(result: Result, path: Path) -> None:
        drawn = _drawn(result)
        drawn.thumbnail((MAX_JPEG_SIDE, MAX_JPEG_SIDE))
        drawn.save(content := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
        write_whole(path, content.getvalue())  # Pillow's own writing overlooks a short write
        taken.remove(path)

    def wait(limit: int) -> None:
        while len(pending) > limit:
            pending.popleft().result()

    def write(result: Result) -> None:
        nonlocal video
        source, frame = result.source, result.found.frame
        if video and video.source != source:
            wait(0)
            finished, video = video, None
            finished.close(is_whole=True)
        if not frame or frame.time is None:
            name = source.name / f"{frame.number:06d}" if frame else source.name
            taken.add(path := target(name, ".jpg"))
            pending.append(pool.submit(write_picture, result, path))
        else:
            video = video or _VideoFile(
                source, target(source.name, ".mp4"), result.found.size, frame.rate
            )
            pending.append(encoder.submit(video.write, result, frame.time))
        wait(workers)

    folder.mkdir()
    (folder / OUTPUT_MARK).touch()  # so that a dataset beside it is read without these copies
    has_failed = True
    try:
        with ThreadPoolExecutor(workers) as pool, ThreadPoolExecutor(1) as encoder:
            yield write
            wait(0)
        has_failed = False
    finally:
        if video:
            video.close(not has_failed and is_whole(video.source))


class _VideoFile:
    """MPEG-4, which every build of FFmpeg has, and whose encoder is not under the GPL."""

    def __init__(self, source: Source, path: Path, size: Size, rate: Fraction) -> None:
        import av
        from av.video.reformatter import VideoReformatter

        self.source, self._path, self._last, self._has_failed = source, path, -1, False
        self._container = av.open(f"file:{partial_path(path).absolute()}", "w", "mp4", FRAGMENTS)
        options = {"qmin": QUANTISER, "qmax": QUANTISER}
        self._stream = self._container.add_stream("mpeg4", rate.limit_denominator(1001), options)
        self._size = self._stream.codec_context.width, self._stream.codec_context.height = size
        self._stream.codec_context.time_base, self._duration = (
            TIME_BASE,
            round(1 / rate / TIME_BASE),
        )
        self._reformatter = VideoReformatter()

    def write(self, result: Result, time: float) -> None:
        import av

        if self._has_failed:
            return
        drawn = _drawn(result)
        pixels = np.frombuffer(drawn.tobytes("raw", "RGBX"), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(pixels.reshape(*drawn.size[::-1], 4), "rgba")
        frame = self._reformatter.reformat(frame, *self._size, "yuv420p", threads=1)
        # Where a stream's clock jumps back, frames follow each other at its rate.
        stamp = round(time / TIME_BASE)
        self._last = stamp if stamp > self._last else self._last + self._duration
        frame.pts, frame.time_base = self._last, TIME_BASE
        with self._explained():
            self._mux(frame)

    def close(self, is_whole: bool) -> None:
        with (
            suppress(UserError) if self._has_failed else nullcontext(),
            self._explained(),
            self._container,
        ):
            if not self._has_failed:
                self._mux(None)
        if is_whole:
            partial_path(self._path).rename(self._path)

    def _mux(self, frame: "av.VideoFrame | None") -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._duration
            self._container.mux(packet)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError as error:
            self._has_failed = True
            raise UserError(f"{self._path} cannot be written: {error.strerror}") from None


def _drawn(result: Result) -> Image.Image:
    found = result.found
    return draw_boxes(result.picture.copy(), found.boxes, found.scores, found.labels, found.names)

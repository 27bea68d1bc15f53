"""Writing a drawn video, which plays whenever the run stops."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np

from yolo.cli.predict.output import Result, partial_path
from yolo.errors import UserError
from yolo.inference.decoded_frame import DecodedFrame
from yolo.inference.drawing import draw_boxes

TIME_BASE = Fraction(1, 60_000)  # about the finest that MPEG-4 has
QUALITY = {"qmin": "4", "qmax": "4"}  # of 1 to 31; the lower, the finer
# Each fragment plays as soon as it is written. Closing makes a plain MP4 of them.
FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "500000", "flush_packets": "1"}


class VideoFile:
    """MPEG-4, which every build of FFmpeg has, and whose encoder is not under the GPL."""

    def __init__(self, path: Path, first: Result, rate: Fraction, threads: int) -> None:
        self.source, self._path, self._size = first.source, path, first.found.size
        self._last, self._duration, self._has_failed = -1, round(1 / rate / TIME_BASE), False
        self._container = av.open(f"file:{partial_path(path).absolute()}", "w", "mp4", FRAGMENTS)
        self._stream = self._container.add_stream("mpeg4", rate.limit_denominator(1001), QUALITY)
        codec, shown = self._stream.codec_context, cast(DecodedFrame, first.picture).frame
        (codec.width, codec.height), codec.time_base = self._size, TIME_BASE
        codec.thread_count = min(threads, 1 + codec.height // 256)  # each takes a strip
        if not shown.format.is_rgb:
            codec.colorspace, codec.color_trc = shown.colorspace, shown.color_trc
            codec.color_primaries = shown.color_primaries

    def write(self, result: Result, time: float) -> None:
        if self._has_failed:
            return
        found, frame = result.found, av.VideoFrame(*self._size, "yuv420p")
        planes = cast(DecodedFrame, result.picture).planes(self._size)
        boxes = found.boxes * np.tile(np.divide(self._size, found.size), 2)  # a stream may change
        draw_boxes(planes, boxes, found.scores, found.labels, found.names)
        for drawn, plane in zip(planes, frame.planes, strict=True):
            plane.update(drawn.tobytes("raw", "L", plane.line_size))
        # Where a stream's clock jumps back, frames follow each other at its rate.
        stamp = round(time / TIME_BASE)
        self._last = stamp if stamp > self._last else self._last + self._duration
        frame.pts, frame.time_base = self._last, TIME_BASE
        with self._explained():
            self._mux(frame)

    def close(self, is_whole: bool) -> None:
        if self._has_failed:  # that error is on its way
            with suppress(av.FFmpegError):
                self._container.close()
            return
        with self._explained(), self._container:
            self._mux(None)
        if is_whole:
            partial_path(self._path).rename(self._path)

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._duration
            self._container.mux(packet)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            self._has_failed = True
            raise UserError(f"{self._path} cannot be written: {error.strerror}") from None

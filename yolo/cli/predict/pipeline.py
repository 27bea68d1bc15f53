"""Streaming every source through a detector into the writers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from yolo.cli.predict.inputs import Source
from yolo.cli.predict.output import Result, Write
from yolo.core.pictures import BadPicture, Opened
from yolo.inference.detector import Detector
from yolo.inference.video import Frame, Video, is_video, read_pages


class Pipeline:
    """What cannot be read goes to `report`. After `stop`, the pictures under way are finished."""

    def __init__(
        self, sources: Sequence[Source], stride: int, threads: int, report: Callable[[object], None]
    ) -> None:
        self._sources, self._stride, self._threads, self._report = sources, stride, threads, report
        self._waiting: deque[tuple[Source, Opened]] = deque()
        self._is_stopping = False
        self.pictures = self.detections = 0
        self.is_complete = False
        self.cut_short: Source | None = None  # by `stop`

    def stop(self) -> None:
        self._is_stopping = True

    def run(self, detector: Detector, writers: Sequence[Write]) -> None:
        with (
            tqdm(total=len(self._sources), unit="picture", delay=0.5) as self._bar,
            closing(detector.attempt(self._read_all())) as outcomes,
        ):
            for found in outcomes:
                source, picture = self._waiting.popleft()
                self._bar.update()
                if isinstance(found, BadPicture):
                    self._report(found)
                    continue
                for write in writers:
                    write(Result(source, picture, found))
                self.pictures, self.detections = self.pictures + 1, self.detections + len(found)

    def _read_all(self) -> Iterator[Opened | Frame]:
        for source in self._sources:
            if self._is_stopping:
                return
            try:
                for item in self._read(source):
                    if isinstance(item, Frame) and self._is_stopping:
                        if item.is_live:  # it has no other end
                            break
                        self.cut_short = source
                        return
                    self._waiting.append(
                        (source, item.picture if isinstance(item, Frame) else item)
                    )
                    yield item
            except BadPicture as error:
                self._report(error)
        self.is_complete = True

    def _read(self, source: Source) -> Iterator[Opened | Frame]:
        if not is_video(source.location):
            picture = Opened(Path(str(source.location)))
            yield from read_pages(picture, self._stride) if picture.has_pages else [picture]
            return
        for frame in (video := Video(source.location, self._stride, self._threads)):
            if not frame.number:
                self._bar.total = (self._bar.total or 0) + max(0, video.expected_frames - 1)
            yield frame

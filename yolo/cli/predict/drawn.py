"""Copies of the pictures and videos with their detections drawn on."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from yolo.cli.predict.inputs import Source
from yolo.cli.predict.output import Result, Write
from yolo.data.tree import OUTPUT_MARK
from yolo.inference.drawing import draw_boxes
from yolo.utils.files import fitting, write_whole

if TYPE_CHECKING:
    from yolo.cli.predict.video_file import VideoFile

JPEG_QUALITY, MAX_JPEG_SIDE = 92, 65_500
NAME_ROOM = len(".partial.mp4")


@contextmanager
def drawing_writer(
    folder: Path, workers: int, is_whole: Callable[[Source], bool]
) -> Iterator[Write]:
    """A picture becomes a JPEG and a video an MP4, with that suffix added if it has another.

    A video keeps a partial name unless `is_whole` says that its source was read to the end.
    """
    pending: deque[Future[None]] = deque()
    taken: set[Path] = set()  # by the pending pictures
    video: VideoFile | None = None

    def target(name: Path, suffix: str) -> Path:
        (parent := folder / name.parent).mkdir(parents=True, exist_ok=True)
        stem = name.stem if name.suffix.lower() == suffix else name.name
        own = name.suffix if name.suffix.lower() == suffix else suffix
        while (path := parent / (fitting(stem, NAME_ROOM) + own)) in taken or path.exists():
            stem += suffix  # a.png beside a.png.jpg
        return path

    def write_picture(result: Result, path: Path) -> None:
        drawn, found = result.picture.copy(), result.found
        draw_boxes([drawn], found.boxes, found.scores, found.labels, found.names)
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
            if not video:
                from yolo.cli.predict.video_file import VideoFile  # pictures do without PyAV

                video = VideoFile(target(source.name, ".mp4"), result, frame.rate, workers)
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

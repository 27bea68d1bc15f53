"""Finding the images and videos that the user named, and reading videos."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we name a bad video ourselves

import cv2

from yolo.core.boxes import Array
from yolo.core.pictures import MAX_PIXELS, SUFFIXES, UNSUPPORTED_SUFFIXES, BadPicture
from yolo.data.tree import OUTPUT_MARK

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
WHOLE_VIDEO = 0.9  # of the stated length, which is only an estimate in some containers
ASSUMED_RATE = 25.0  # frames a second


class Source(NamedTuple):
    path: Path  # as the user gave it
    name: Path  # below the folder that holds all the inputs

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


class Frame(NamedTuple):
    number: int  # from 0
    rate: float
    pixels: Array  # RGB, upright


def find_sources(inputs: Sequence[Path], report: Callable[[object], None]) -> list[Source]:
    """Each file once, in the order given, and a folder's by name."""
    paths: dict[Path, Path] = {}
    roots = []
    for given in inputs:
        found = list(_walk(given, report)) if given.is_dir() else [given]
        if not given.exists() or not found:
            report(f"{given}: {'holds no images or videos' if given.exists() else 'missing'}")
            continue
        roots.append(_whole(given) if given.is_dir() else _whole(given).parent)
        for path in found:
            paths.setdefault(_whole(path), path)
    root = os.path.commonpath(roots) if roots else ""
    return [Source(path, whole.relative_to(root)) for whole, path in paths.items()]


def read_frames(path: Path) -> Iterator[Frame]:
    """A video that breaks off gives the frames that it has, and then an error."""
    capture, count, seconds = _capture(path), 0, 0.0
    try:
        width, height = map(capture.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise BadPicture(f"{path}: frames of {width:.0f} x {height:.0f} are too large")
        stated, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        rate = rate if rate > 0 else ASSUMED_RATE
        while (result := capture.read())[0]:
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield Frame(count, rate, cv2.cvtColor(result[1], cv2.COLOR_BGR2RGB))
            count += 1
    finally:
        capture.release()
    if not count:
        raise BadPicture(f"{path}: empty or not a video")
    # With a changing frame rate, only the time tells how far it got.
    if max(count, seconds * rate + 1) < WHOLE_VIDEO * stated:
        raise BadPicture(f"{path}: breaks off after {count} of {stated:.0f} frames")


def count_pictures(source: Source) -> int:
    """For the progress bar."""
    return (
        max(1, int(_capture(source.path).get(cv2.CAP_PROP_FRAME_COUNT))) if source.is_video else 1
    )


def video_name(path: Path) -> Any:
    """Absolute, or FFmpeg may take it for an address; bytes, or a name not in UTF-8 would crash."""
    return os.fsencode(path.absolute())


def _capture(path: Path) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2.VideoCapture(video_name(path), cv2.CAP_FFMPEG)


def _whole(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _walk(root: Path, report: Callable[[object], None]) -> Iterator[Path]:
    """Hidden files, and the results of an earlier run, are left out."""
    seen: set[Path] = set()
    for folder, subfolders, files in os.walk(root, onerror=report, followlinks=True):
        real = Path(folder).resolve()
        if real in seen or (seen and OUTPUT_MARK in files):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        wanted = SUFFIXES + VIDEO_SUFFIXES + UNSUPPORTED_SUFFIXES
        names = (name for name in sorted(files) if name.lower().endswith(wanted))
        yield from (Path(folder, name) for name in names if not name.startswith("."))

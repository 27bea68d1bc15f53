"""Streaming every source through a detector into the writers."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from yolo.cli.predict.inputs import Frame, Source, count_pictures, read_frames
from yolo.cli.predict.writers import Write
from yolo.core.pictures import BadPicture, Picture
from yolo.data.tree import OUTPUT_MARK
from yolo.errors import UserError
from yolo.inference.detector import Detector

DEFAULT_OUTPUT = "predictions"


def choose_output(wanted: Path | None) -> Path:
    """A new or empty folder, so that neither an input nor a corrected label is ever replaced."""
    folder, number = wanted or Path(DEFAULT_OUTPUT), 1
    while not wanted and folder.exists():
        number += 1
        folder = Path(f"{DEFAULT_OUTPUT}-{number}")
    if ".." in folder.parts:  # `new/..` does not exist, until `new` is made
        folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use, and nothing is overwritten: name a new folder")
    return folder


def create_output(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARK).touch()
    (folder / ".gitignore").write_text("*\n")  # drawn pictures are the user's photographs


def predict_all(
    detector: Detector,
    sources: Sequence[Source],
    writers: Sequence[Write],
    report: Callable[[object], None],
) -> tuple[int, int]:
    """The numbers of pictures and of detections. What cannot be read goes to `report`."""
    waiting: deque[tuple[Source, Frame | None]] = deque()

    def pictures() -> Iterator[Picture]:
        for source in sources:
            if not source.is_video:
                waiting.append((source, None))
                yield source.path
                continue
            try:
                for frame in read_frames(source.path):
                    waiting.append((source, frame))
                    yield frame.pixels
            except BadPicture as error:
                report(error)

    done = detections = 0
    total = sum(map(count_pictures, sources))
    for found in tqdm(detector.attempt(pictures()), total=total, unit="picture", delay=0.5):
        source, frame = waiting.popleft()
        if isinstance(found, BadPicture):
            report(found)
            continue
        done, detections = done + 1, detections + len(found)
        for write in writers:
            write(source, frame, found)
    return done, detections

"""Copies of the images and videos with their detections drawn on."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from yolo.cli.predict.inputs import Frame, Source, video_name
from yolo.cli.predict.writers import Write
from yolo.core.boxes import sizes
from yolo.core.pictures import read_upright
from yolo.errors import UserError
from yolo.inference.detector import Prediction
from yolo.report.fonts import font, short

COLOURS = ("#d62728", "#1f77b4", "#1b8a2f", "#c75b00", "#8445bf", "#00838f", "#c2185b", "#6d4c41")
JPEG_QUALITY = 92
MAX_OBJECTS_A_SIDE = 12


def draw(picture: Image.Image, found: Prediction) -> Image.Image:
    pen, side = ImageDraw.Draw(picture), sum(picture.size) / 2
    if len(found):  # in a large picture, captions to its scale would hide small objects
        side = min(side, MAX_OBJECTS_A_SIDE * float(np.median(sizes(found.boxes).max(axis=1))))
    letters, line = font(max(11, round(side / 45))), max(1, round(side / 300))
    detections = zip(found.boxes.tolist(), found.labels, found.names, found.scores, strict=True)
    for box, label, name, score in reversed(list(detections)):  # the best on top
        colour, text = COLOURS[label % len(COLOURS)], f"{short(name)} {score:.2f}"
        width, height = letters.getlength(text) + 4, 1.3 * letters.size
        x, y = max(0, min(box[0], picture.width - width)), max(0, box[1] - height)
        pen.rectangle(box, outline=colour, width=line)
        pen.rectangle((x, y, x + width, y + height), colour)
        pen.text((x + 2, y), text, "white", letters)
    return picture


@contextmanager
def drawing_writer(folder: Path, workers: int) -> Iterator[Write]:
    """An image becomes a JPEG and a video an MP4, with that suffix added if it has another."""
    video = cv2.VideoWriter()
    pending: deque[Future[None]] = deque()

    def target(source: Source, suffix: str) -> Path:
        path = folder / "drawn" / source.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() != suffix:
            path = path.with_name(path.name + suffix)
        while path.exists():  # a.png beside a.png.jpg
            path = path.with_name(path.name + suffix)
        path.touch()
        return path

    def write_image(source: Source, found: Prediction, path: Path) -> None:
        draw(Image.fromarray(read_upright(source.path)), found).save(path, quality=JPEG_QUALITY)

    def write(source: Source, frame: Frame | None, found: Prediction) -> None:
        if not frame:
            pending.append(pool.submit(write_image, source, found, target(source, ".jpg")))
            if len(pending) > workers:
                pending.popleft().result()
            return
        if not frame.number:
            path, codec = target(source, ".mp4"), cv2.VideoWriter.fourcc(*"mp4v")
            if not video.open(video_name(path), codec, frame.rate, found.size):
                raise UserError(f"{path}: the video cannot be written")
        drawn = np.asarray(draw(Image.fromarray(frame.pixels), found))
        video.write(cv2.cvtColor(drawn, cv2.COLOR_RGB2BGR))

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield write
        finally:
            video.release()
        for image in pending:
            image.result()

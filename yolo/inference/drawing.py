"""Detections drawn on a picture."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from yolo.core.boxes import Array, sizes
from yolo.utils.fonts import font, short

COLOURS = ("#d62728", "#1f77b4", "#1b8a2f", "#c75b00", "#8445bf", "#00838f", "#c2185b", "#6d4c41")
MAX_OBJECTS_A_SIDE = 12


def draw_boxes(
    picture: Image.Image, boxes: Array, scores: Array, labels: Array, names: list[str]
) -> Image.Image:
    """In place."""
    pen, side = ImageDraw.Draw(picture), sum(picture.size) / 2
    if len(boxes):  # in a large picture, captions to its scale would hide small objects
        side = min(side, MAX_OBJECTS_A_SIDE * float(np.median(sizes(boxes).max(axis=1))))
    letters, line = max(11, round(side / 45)), max(1, round(side / 300))
    detections = zip(boxes.tolist(), labels, names, scores, strict=True)
    for box, label, name, score in reversed(list(detections)):  # the best on top
        colour = COLOURS[label % len(COLOURS)]
        caption = _caption(f"{short(name)} {score:.2f}", colour, letters)
        x, y = min(box[0], picture.width - caption.width), box[1] - caption.height
        pen.rectangle(box, outline=colour, width=line)
        picture.paste(caption, (max(0, int(x)), max(0, int(y))))
    return picture


@lru_cache(maxsize=1024)  # lettering is the slow part, and a video repeats it
def _caption(text: str, colour: str, size: int) -> Image.Image:
    caption = Image.new("RGB", (int(font(size).getlength(text)) + 5, int(1.3 * size) + 1), colour)
    ImageDraw.Draw(caption).text((2, 0), text, "white", font(size))
    return caption

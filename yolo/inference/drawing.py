"""Detections drawn on a picture."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from yolo.core.boxes import Array, sizes
from yolo.utils.fonts import font, short

COLOURS = ("#d62728", "#1f77b4", "#1b8a2f", "#c75b00", "#8445bf", "#00838f", "#c2185b", "#6d4c41")
MAX_OBJECTS_A_SIDE = 12


def draw_boxes(
    planes: list[Image.Image], boxes: Array, scores: Array, labels: Array, names: list[str]
) -> None:
    """On one RGB picture; or on a video's Y, U and V, which saves converting it there and back."""
    width, side = planes[0].width, sum(planes[0].size) / 2
    if len(boxes):  # in a large picture, captions to its scale would hide small objects
        side = min(side, MAX_OBJECTS_A_SIDE * float(np.median(sizes(boxes).max(axis=1))))
    letters, line = max(11, round(side / 45)), max(1, round(side / 300))
    detections = zip(boxes, labels, names, scores, strict=True)
    for box, label, name, score in reversed(list(detections)):  # the best on top
        text, colour = f"{short(name)} {score:.2f}", COLOURS[label % len(COLOURS)]
        captions = _captions(text, colour, letters, is_rgb=len(planes) == 1)
        corner = np.maximum(
            0, [min(box[0], width - captions[0].width), box[1] - captions[0].height]
        )
        for plane, caption in zip(planes, captions, strict=True):
            shrink, ink = round(width / plane.width), caption.getpixel((0, 0))
            pen, thickness = ImageDraw.Draw(plane), math.ceil(line / shrink)
            pen.rectangle((box / shrink).tolist(), outline=ink, width=thickness)
            plane.paste(caption, tuple((corner // shrink).astype(int).tolist()))


@lru_cache(maxsize=1024)  # lettering is the slow part, and a video repeats it
def _captions(text: str, colour: str, size: int, is_rgb: bool) -> list[Image.Image]:
    caption = Image.new("RGB", (int(font(size).getlength(text)) + 6, int(1.3 * size) + 1), colour)
    ImageDraw.Draw(caption).text((3, 0), text, "white", font(size))
    if is_rgb:
        return [caption]
    luma, *chroma = caption.convert("YCbCr").split()
    return [luma, *(plane.reduce(2) for plane in chroma)]

"""Grids of pictures with their boxes, a row a class."""

import math
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolo.boxes import Array, Detections
from yolo.data.manifest import Manifest
from yolo.figures.style import FONT, GREEN, GREY, RED, short, titled

TILE, GAP, HEADING, TITLE = 256, 6, 26, 36
MOST_ROWS = 8  # before the rows are set in blocks side by side
MOST_CAPTIONS = 8  # of each colour in a tile; more would hide the picture


def gallery(
    title: str, manifest: Manifest, examples: int, among: Array, detections: Detections | None
) -> Image.Image:
    """Up to `examples` pictures of each class, from those where `among` is true."""
    class_count, objects = len(manifest.classes), manifest.truth.objects
    blocks = 1 if class_count <= MOST_ROWS else math.ceil(math.sqrt(class_count / examples / 1.5))
    rows = math.ceil(class_count / blocks)
    block_width, row_height = examples * (TILE + GAP) + 2 * GAP, HEADING + TILE + GAP
    title = titled(title, manifest.synthetic)
    width = max(blocks * block_width, int(_font(16).getlength(title)) + 2 * GAP)
    sheet = Image.new("RGB", (width, TITLE + rows * row_height), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((GAP, 8), title, "black", _font(16))

    shown: set[int] = set()
    for label, name in enumerate(manifest.classes):
        x, y = GAP + label // rows * block_width, TITLE + label % rows * row_height
        holding = np.unique(objects.images[objects.labels == label])
        chosen = holding[among[holding]].tolist()
        heading = f"{short(name)}: {len(chosen)} of {len(holding)} images"
        draw.text(
            (x, y + 4), heading if detections is not None else short(name), "black", _font(15)
        )
        # Pictures not yet on the sheet go first, so that rows differ where classes occur together.
        picks = sorted(chosen, key=shown.__contains__)[:examples]
        shown.update(picks)
        for place in range(examples):
            left, top = x + place * (TILE + GAP), y + HEADING
            if place < len(picks):
                sheet.paste(_tile(manifest, picks[place], label, detections), (left, top))
            else:
                draw.rectangle((left, top, left + TILE - 1, top + TILE - 1), "#f4f4f4")
    return sheet


def _tile(manifest: Manifest, image: int, label: int, detections: Detections | None) -> Image.Image:
    with Image.open(manifest.folder / manifest.files[image]) as picture:
        tile = picture.resize((TILE, TILE))
    draw, scale = ImageDraw.Draw(tile), (TILE - 1) / manifest.image_size
    truth = manifest.truth.in_image(image)
    for box in truth.boxes[truth.crowds] * scale:
        draw.rectangle(box.tolist(), outline=GREY, width=2)

    layers = [(truth.objects, [""] * len(truth.objects), GREEN)]
    if detections is not None:
        found = detections.in_image(image)
        layers.append((found, [f" {score:.2f}" for score in found.scores], RED))  # type: ignore[arg-type]
    for table, _, colour in layers:
        for box in table.boxes * scale:
            draw.rectangle(
                box.tolist(), outline=colour, width=2 if len(table) <= MOST_CAPTIONS else 1
            )
    for table, scores, colour in layers:
        # The row's own class is captioned first.
        for row in np.argsort(table.labels != label, kind="stable")[:MOST_CAPTIONS]:
            left, top, _, bottom = table.boxes[row] * scale
            text = short(manifest.classes[table.labels[row]]) + scores[row]
            _caption(draw, text, left, top - 14 if colour == GREEN else bottom, colour)
    return tile


def _caption(draw: ImageDraw.ImageDraw, text: str, x: float, y: float, colour: str) -> None:
    width = _font(11).getlength(text) + 4
    x, y = max(0, min(x, TILE - width)), max(0, min(y, TILE - 14))
    draw.rectangle((x, y, x + width, y + 14), colour)
    draw.text((x + 2, y), text, "white", _font(11))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT, size)

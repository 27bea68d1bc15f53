"""Grids of pictures with their boxes, a row a class."""

import math

import numpy as np
from PIL import Image, ImageDraw

from yolo.boxes import Array, Detections
from yolo.data.manifest import Manifest
from yolo.figures.lettering import font, short
from yolo.figures.style import GREEN, GREY, RED, titled

TILE, GAP, HEADING, TITLE, CAPTION = 256, 6, 26, 36, 14
MOST_ROWS = 8  # before the rows are set in blocks side by side
CROWDED = 12  # boxes in a tile, past which they are drawn thin
MOST_COVERED = 0.12  # share of a tile that captions may hide


def gallery(
    title: str, manifest: Manifest, examples: int, among: Array, detections: Detections | None
) -> Image.Image:
    """Up to `examples` pictures of each class, from those where `among` is true."""
    class_count, objects = len(manifest.classes), manifest.truth.objects
    blocks = 1 if class_count <= MOST_ROWS else math.ceil(math.sqrt(class_count / examples / 1.5))
    rows = math.ceil(class_count / blocks)
    block_width, row_height = examples * (TILE + GAP) + 2 * GAP, HEADING + TILE + GAP
    title = titled(title, manifest.synthetic)
    width = max(blocks * block_width, int(font(16).getlength(title)) + 2 * GAP)
    sheet = Image.new("RGB", (width, TITLE + rows * row_height), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((GAP, 8), title, "black", font(16))

    shown: set[int] = set()
    for label, name in enumerate(manifest.classes):
        x, y = GAP + label // rows * block_width, TITLE + label % rows * row_height
        holding = np.unique(objects.images[objects.labels == label])
        chosen = holding[among[holding]].tolist()
        heading = f"{short(name)}: {len(chosen)} of {len(holding)} images"
        draw.text((x, y + 4), heading if detections is not None else short(name), "black", font(15))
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

    objects = truth.objects
    marks = [(box, own, "", GREEN) for box, own in zip(objects.boxes, objects.labels, strict=True)]
    if detections is not None:
        found = detections.in_image(image)
        rows = zip(found.boxes, found.labels, found.scores, strict=True)
        marks += [(box, own, f" {score:.2f}", RED) for box, own, score in rows]
    for box, _, _, colour in marks:
        draw.rectangle((box * scale).tolist(), outline=colour, width=1 + (len(marks) <= CROWDED))

    # The row's own class is captioned first, and a caption that would cover another is left out.
    covered = np.zeros((TILE, TILE), dtype=bool)
    for box, own, score, colour in sorted(marks, key=lambda mark: mark[1] != label):
        text = short(manifest.classes[own]) + score
        width = int(font(11).getlength(text)) + 4
        left, top, _, bottom = (box * scale).astype(int)
        x = max(0, min(left, TILE - width))
        y = max(0, min(top - CAPTION if colour == GREEN else bottom, TILE - CAPTION))
        place = covered[y : y + CAPTION, x : x + width]
        if not place.any() and covered.mean() < MOST_COVERED:
            place[:] = True
            draw.rectangle((x, y, x + width, y + CAPTION - 1), colour)
            draw.text((x + 2, y), text, "white", font(11))
    return tile

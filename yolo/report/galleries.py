"""Grids of pictures with their boxes, a row a class."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from yolo.core.boxes import Array, Detections, sizes
from yolo.core.manifest import Manifest
from yolo.core.pictures import read_resized
from yolo.core.placement import Placement
from yolo.core.scaling import scaled
from yolo.report.style import GREEN, RED, VIOLET, titled
from yolo.utils.fonts import font, short

TILE, GAP, HEADING, TITLE, CAPTION = 256, 6, 26, 54, 14
MAX_ROWS = 8  # before the rows are set in blocks side by side
CROWDED = 12  # boxes in a tile, past which they are thin, with one caption a class and colour
MAX_COVERED = 0.12  # share of a tile that captions may hide
MIN_BOX = 16  # pixels in a tile; a picture with smaller boxes is zoomed in
BLANK = "#f4f4f4"


class Row(NamedTuple):
    label: int
    heading: str
    images: list[int]  # to choose the examples from


class Box(NamedTuple):
    corners: Array
    label: int
    caption: str
    colour: str


def class_rows(manifest: Manifest, selected: Array | None = None) -> list[Row]:
    """For each class, the images that hold it: all, or those where `selected` is true."""
    objects, rows = manifest.truth.objects, []
    for label, name in enumerate(manifest.classes):
        holding = np.unique(objects.images[objects.labels == label])
        images = holding if selected is None else holding[selected[holding]]
        count = "" if selected is None else f": {len(images)} of {len(holding)} images"
        rows.append(Row(label, short(name) + count, images.tolist()))
    return rows


def false_alarm_rows(manifest: Manifest, detections: Detections) -> list[Row]:
    """For each class that is detected on backgrounds, those images, the highest score first."""
    is_background = manifest.object_counts == 0
    alarms = detections[is_background[detections.images]]
    alarms, rows = alarms[np.argsort(-alarms.scores, kind="stable")], []
    for label in np.unique(alarms.labels).tolist():
        images = list(dict.fromkeys(alarms.images[alarms.labels == label].tolist()))
        count = f"{len(images)} of {is_background.sum()} backgrounds"
        rows.append(Row(label, f"{short(manifest.classes[label])}: {count}", images))
    return rows


def gallery(
    title: str, manifest: Manifest, rows: list[Row], examples: int, detections: Detections | None
) -> Image.Image:
    """Up to `examples` pictures in each row."""
    blocks = 1 if len(rows) <= MAX_ROWS else math.ceil(math.sqrt(len(rows) / examples / 1.5))
    rows_per_block = math.ceil(len(rows) / blocks)
    block_width, row_height = examples * (TILE + GAP) + 2 * GAP, HEADING + TILE + GAP
    title = titled(title, manifest.synthetic)
    width = max(blocks * block_width, int(font(16).getlength(title)) + 2 * GAP, TILE + 8 * GAP)
    sheet = Image.new("RGB", (width, TITLE + rows_per_block * row_height), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((GAP, 8), title, "black", font(16))
    _draw_legend(draw, with_detections=detections is not None)

    shown: set[int] = set()
    for index, row in enumerate(rows):
        block, line = divmod(index, rows_per_block)
        x, y = GAP + block * block_width, TITLE + line * row_height
        draw.text((x, y + 4), row.heading, "black", font(15))
        # Pictures not yet on the sheet go first, so that rows differ where classes occur together.
        picks = sorted(row.images, key=shown.__contains__)[:examples]
        shown.update(picks)
        for column in range(examples):
            left, top = x + column * (TILE + GAP), y + HEADING
            if column < len(picks):
                sheet.paste(_tile(manifest, picks[column], row.label, detections), (left, top))
            else:
                draw.rectangle((left, top, left + TILE - 1, top + TILE - 1), BLANK)
    return sheet


def _draw_legend(draw: ImageDraw.ImageDraw, with_detections: bool) -> None:
    legend = {"true box": GREEN, "ignore region": VIOLET}
    x = float(GAP)
    for text, colour in (legend | {"detection": RED} if with_detections else legend).items():
        draw.rectangle((x, 34, x + 10, 44), outline=colour, width=2)
        draw.text((x + 15, 32), text, "black", font(12))
        x += font(12).getlength(text) + 30


def _tile(manifest: Manifest, image: int, label: int, detections: Detections | None) -> Image.Image:
    boxes, size = _boxes(manifest, image, detections), manifest.sizes[image]
    placement = _placement(np.array([box.corners for box in boxes if box.label == label]), size)
    shown_size = scaled(tuple(size), placement.scale[0])
    pixels, _ = read_resized(manifest.folder / manifest.files[image], lambda _: shown_size)
    tile = Image.new("RGB", (TILE, TILE), BLANK)
    tile.paste(Image.fromarray(pixels), tuple(placement.offset.round().astype(int)))

    boxes = [
        box._replace(corners=placement.move(box.corners)[0].clip(0, TILE - 1)) for box in boxes
    ]
    boxes = [box for box in boxes if (box.corners[2:] > box.corners[:2]).all()]
    draw = ImageDraw.Draw(tile)
    for box in boxes:
        width = 1 if len(boxes) > CROWDED else 2
        draw.rectangle(box.corners.tolist(), outline=box.colour, width=width)

    if len(boxes) > CROWDED:
        boxes = list({(box.label, box.colour): box for box in reversed(boxes)}.values())
    # The row's own class is captioned first and ignore regions last. A caption that would cover
    # another is left out.
    covered = np.zeros((TILE, TILE), dtype=bool)
    for box in sorted(boxes, key=lambda box: (box.colour == VIOLET, box.label != label)):
        width = int(font(11).getlength(box.caption)) + 4
        left, top, _, bottom = box.corners.astype(int)
        x = max(0, min(left, TILE - width))
        y = max(0, min(bottom if box.colour == RED else top - CAPTION, TILE - CAPTION))
        area = covered[y : y + CAPTION, x : x + width]
        if not area.any() and covered.mean() < MAX_COVERED:
            area[:] = True
            draw.rectangle((x, y, x + width, y + CAPTION - 1), box.colour)
            draw.text((x + 2, y), box.caption, "white", font(11))
    return tile


def _placement(boxes: Array, size: Array) -> Placement:
    """The whole picture, or the part around the first of the row's `boxes` if they are small."""
    scale = TILE / size.max()
    if len(boxes):
        scale = max(scale, min(1, MIN_BOX / np.median(sizes(boxes).max(axis=1))))
    spare = TILE - size * scale
    centre = (boxes[0, :2] + boxes[0, 2:]) / 2 if len(boxes) else size / 2
    offset = np.where(spare > 0, spare / 2, (TILE / 2 - centre * scale).clip(spare, 0))
    return Placement(np.full(2, scale), offset)


def _boxes(manifest: Manifest, image: int, detections: Detections | None) -> list[Box]:
    truth, boxes = manifest.truth.in_image(image), []
    for corners, label, ignored in zip(truth.boxes, truth.labels, truth.crowds, strict=True):
        name = short(manifest.classes[label])
        caption, colour = (f"ignored {name}", VIOLET) if ignored else (name, GREEN)
        boxes.append(Box(corners, label, caption, colour))
    if detections is not None:
        found = detections.in_image(image)
        for corners, label, score in zip(found.boxes, found.labels, found.scores, strict=True):
            boxes.append(Box(corners, label, f"{short(manifest.classes[label])} {score:.2f}", RED))
    return boxes

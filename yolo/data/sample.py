"""The synthetic sample: cluttered scenes of drawn cats, buses and pizzas, as a COCO folder."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from yolo.config.schema import Schema
from yolo.core.boxes import Array
from yolo.data.sprites import SPRITES, any_colour, draw_lookalike
from yolo.utils.parallel import map_ahead

LARGE_SIDES = (240, 380)  # pixels; over the default cutoff
SMALL_SIDES = (50, 120)  # under it
MAX_COVERED = 0.1


class SampleSource(Schema):
    kind: Literal["sample"]
    seed: NonNegativeInt = 0
    splits: dict[Literal["train", "val", "test"], PositiveInt]  # scenes with an object
    backgrounds: NonNegativeFloat = 0.5  # further scenes without, for each of those


def write_sample(source: SampleSource, folder: Path, workers: int) -> None:
    (folder / "annotations").mkdir(parents=True)
    categories = [{"id": id, "name": name} for id, name in enumerate(SPRITES)]
    for split, count in source.splits.items():
        (folder / split).mkdir()
        write = partial(_write_scene, folder / split, source.seed, count)
        images, annotations = [], []
        scenes = count + round(source.backgrounds * count)
        for image, objects in map_ahead(write, range(scenes), workers):
            images.append(image)
            annotations += objects
        instances = {"categories": categories, "images": images, "annotations": annotations}
        (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(instances))


def _write_scene(
    folder: Path, seed: int, with_objects: int, number: int
) -> tuple[dict[str, object], list[dict[str, object]]]:
    generator = np.random.default_rng([seed, number, *folder.name.encode()])
    scene = _clutter(generator)
    height, width = scene.shape[:2]
    occupied = np.zeros((height, width), dtype=bool)
    objects: list[dict[str, object]] = []
    sides = [LARGE_SIDES] * generator.integers(1, 4) + [SMALL_SIDES] * generator.integers(0, 3)
    if number >= with_objects:
        sides = [SMALL_SIDES] * (number % 4 == 0)
        _paste(scene, occupied, _sprite(draw_lookalike, LARGE_SIDES, generator), generator)
    for place, side_range in enumerate(sides):
        # The first object cycles through the classes, so that even a tiny sample has them all.
        label = int(generator.integers(len(SPRITES))) if place else number % len(SPRITES)
        sprite = _sprite(list(SPRITES.values())[label], side_range, generator)
        if box := _paste(scene, occupied, sprite, generator):
            area = box[2] * box[3]
            objects.append({"image_id": number, "category_id": label, "bbox": box, "area": area})
    name = f"{number:05d}.jpg"
    (folder / name).write_bytes(cv2.imencode(".jpg", scene[..., ::-1])[1].tobytes())
    return {"id": number, "file_name": name, "width": width, "height": height}, objects


def _clutter(generator: Generator) -> Array:
    width, height = int(generator.integers(720, 900)), int(generator.integers(560, 700))
    wash = generator.integers(50, 220, (4, 5, 3), dtype=np.uint8)
    scene = cv2.resize(wash, (width, height), interpolation=cv2.INTER_LINEAR)
    for _ in range(generator.integers(15, 35)):
        centre = generator.integers(0, (width, height))
        corners = centre + generator.integers(-90, 90, (generator.integers(3, 6), 2))
        kind, colour = generator.integers(3), any_colour(generator)
        if kind == 0:
            cv2.circle(scene, centre.tolist(), int(generator.integers(8, 80)), colour, cv2.FILLED)
        elif kind == 1:
            cv2.fillPoly(scene, [corners], colour)
        else:
            cv2.polylines(scene, [corners], False, colour, int(generator.integers(2, 9)))
    return scene


def _sprite(
    draw: Callable[[Generator], Array], side_range: tuple[int, int], generator: Generator
) -> Array:
    """RGBA, tilted, cropped to its outline, and with the area of a square in `side_range`."""
    side, drawing = generator.uniform(*side_range), draw(generator)
    tilt = cv2.getRotationMatrix2D((128, 128), generator.uniform(-12, 12), 0.9)
    drawing = cv2.warpAffine(drawing, tilt, (256, 256))[:, :: generator.choice([1, -1])]
    x, y, width, height = cv2.boundingRect((drawing[..., 3] > 127).astype(np.uint8))
    ratio = np.sqrt(width / height * generator.uniform(0.8, 1.25))
    size = min(700, round(side * ratio)), min(540, round(side / ratio))
    return cv2.resize(drawing[y : y + height, x : x + width], size)


def _paste(scene: Array, occupied: Array, sprite: Array, generator: Generator) -> list[int] | None:
    """The COCO box where the sprite went, or None if there was no room."""
    height, width = sprite.shape[:2]
    for _ in range(20):
        y, x = generator.integers(0, np.subtract(occupied.shape, (height, width))).tolist()
        window = np.s_[y : y + height, x : x + width]
        if np.count_nonzero(occupied[window]) <= MAX_COVERED * width * height:
            np.copyto(scene[window], sprite[..., :3], where=sprite[..., 3:] > 127)
            occupied[window] = True
            return [x, y, width, height]
    return None

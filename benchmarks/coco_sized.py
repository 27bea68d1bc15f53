"""A generated dataset with COCO's counts and file sizes."""

import shutil
import sys
from pathlib import Path

import cv2
import msgspec
import numpy as np

IMAGES, ANNOTATIONS, SELECTED = 120_000, 860_000, 6_000
CLASSES = ["cat", "bus", "pizza", *(f"class {number}" for number in range(77))]
WIDTH, HEIGHT = 640, 480
DISTINCT_PICTURES = 300


def generate(root: Path, scale: float) -> None:
    """Only the images that the default params select have files."""
    (root / "annotations").mkdir(parents=True)
    for split, share in (("train", 2 / 3), ("val", 1 / 3)):
        random = np.random.default_rng(len(split))
        images, rows, selected = (round(n * scale * share) for n in (IMAGES, ANNOTATIONS, SELECTED))
        chosen = random.choice(images, selected, replace=False)
        owners = np.r_[chosen, random.integers(images, size=rows - selected)]
        labels = np.r_[chosen % 3, random.integers(len(CLASSES), size=rows - selected)]
        sides = np.r_[
            random.uniform(210, 380, (selected, 2)), random.uniform(5, 190, (rows - selected, 2))
        ]
        boxes = np.hstack([random.random((rows, 2)) * ((WIDTH, HEIGHT) - sides), sides]).round(2)
        outlines = [
            msgspec.Raw(msgspec.json.encode([random.uniform(0, 480, 2 * points).round(2).tolist()]))
            for points in range(8, 52)
        ]
        content = {
            "info": {},
            "categories": [{"id": id, "name": name} for id, name in enumerate(CLASSES)],
            "images": [
                {"id": id, "file_name": f"{id:012d}.jpg", "width": WIDTH, "height": HEIGHT}
                for id in range(images)
            ],
            "annotations": [
                {
                    "segmentation": outlines[id % len(outlines)],
                    "id": id,
                    "image_id": owner,
                    "category_id": label,
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
                for id, (owner, label, box) in enumerate(
                    zip(owners.tolist(), labels.tolist(), boxes.tolist(), strict=True), 1
                )
            ],
        }
        (root / f"annotations/instances_{split}.json").write_bytes(msgspec.json.encode(content))

        (root / split).mkdir()
        paths = [root / split / f"{id:012d}.jpg" for id in chosen]
        for path in paths[:DISTINCT_PICTURES]:
            cv2.imwrite(str(path), _picture(random))
        for number, path in enumerate(paths[DISTINCT_PICTURES:]):
            shutil.copy(paths[number % DISTINCT_PICTURES], path)


def _picture(random: np.random.Generator) -> cv2.typing.MatLike:
    """Noise at several scales, which makes a JPEG about as large as one of COCO's."""
    layers = [
        cv2.resize(random.normal(0, strength, (HEIGHT // cell, WIDTH // cell, 3)), (WIDTH, HEIGHT))
        for cell, strength in ((80, 50), (16, 25), (4, 14), (1, 8))
    ]
    pixels: cv2.typing.MatLike = (128 + np.sum(layers, axis=0)).clip(0, 255).astype(np.uint8)
    return pixels


if __name__ == "__main__":
    generate(Path(sys.argv[1]), float(sys.argv[2]))

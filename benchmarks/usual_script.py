"""The baseline for extraction: pycocotools, then Pillow's resize and save, one image at a time."""

import json
import sys
from pathlib import Path

from PIL import Image
from pycocotools.coco import COCO

CLASSES, MIN_AREA, SIZE = ["cat", "bus", "pizza"], 40000, 256


def extract_split(root: Path, split: str, output: Path) -> None:
    coco = COCO(root / f"annotations/instances_{split}.json")
    ids = coco.getAnnIds(catIds=coco.getCatIds(catNms=CLASSES), areaRng=[MIN_AREA, 1e12])
    annotations = coco.loadAnns(ids)
    images = coco.loadImgs(sorted({row["image_id"] for row in annotations}))
    output.mkdir(parents=True)
    for image in images:
        with Image.open(root / split / image["file_name"]) as picture:
            picture.convert("RGB").resize((SIZE, SIZE)).save(output / image["file_name"])
    for row in annotations:
        image = coco.imgs[row["image_id"]]
        sides = [image["width"], image["height"]] * 2
        row["bbox"] = [v * SIZE / side for v, side in zip(row["bbox"], sides, strict=True)]
    (output / "labels.json").write_text(json.dumps({"images": images, "annotations": annotations}))


if __name__ == "__main__":
    for name in ("train", "val"):
        extract_split(Path(sys.argv[1]), name, Path(sys.argv[2]) / name)

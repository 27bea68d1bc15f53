"""The pictures with their detections as a YOLO or COCO dataset, to correct in a labelling tool.

All lie in one folder: Label Studio's converter reads no deeper, and CVAT drops a level's name.
"""

import io
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import yaml

from yolo.cli.predict.inputs import Source
from yolo.cli.predict.output import Journal, Output, Result, Write
from yolo.core.boxes import Array, sizes, to_coco, to_yolo
from yolo.errors import UserError
from yolo.inference.video import is_video
from yolo.utils.files import fitting, whole_file, write_whole
from yolo.utils.text import tidy

JPEG_QUALITY = 95
SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}
NAME_ROOM = len("__000000000.jpg")
THINNEST = 0.1  # pixels; readers drop a box that rounds to nothing


@contextmanager
def yolo_writer(output: Output, classes: list[str]) -> Iterator[Write]:
    def write(result: Result) -> None:
        name, (labels, boxes) = _write_picture(result, folder / "images"), _boxes(result)
        rows = zip(labels, to_yolo(boxes, result.found.size), strict=True)
        text = "".join(f"{label} {' '.join(f'{v:.6f}' for v in box)}\n" for label, box in rows)
        write_whole((folder / "labels" / name).with_suffix(".txt"), text.encode())
        pictures.append(f"images/{name}\n")

    folder = output.folder
    for subfolder in ("images", "labels"):
        (folder / subfolder).mkdir()
    description = {"path": "./", "train": "train.txt", "names": dict(enumerate(classes))}
    write_whole(folder / "data.yaml", yaml.safe_dump(description, sort_keys=False).encode())
    write_whole(folder / "classes.txt", "\n".join([*classes, ""]).encode())
    with Journal(folder / "train.txt", "") as pictures:
        yield write


@contextmanager
def coco_writer(output: Output, classes: list[str]) -> Iterator[Write]:
    """Its two lists grow apart from each other, and are joined when the run stops."""
    image_ids, box_ids = count(1), count(1)

    def write(result: Result) -> None:
        name, (labels, boxes) = _write_picture(result, folder), _boxes(result)
        (width, height), image = result.found.size, next(image_ids)
        entry = {"id": image, "file_name": name, "width": width, "height": height}
        images.write(_listed(entry))
        for label, box in zip(labels.tolist(), to_coco(boxes).round(2).tolist(), strict=True):
            entry = {"id": next(box_ids), "image_id": image, "category_id": label + 1, "bbox": box}
            entry |= {"area": round(box[2] * box[3], 2), "iscrowd": 0}
            annotations.write(_listed(entry | {"segmentation": []}))  # CVAT's reader needs the key

    (folder := output.folder / "images" / "default").mkdir(parents=True)
    path = output.partial("annotations/instances_default.json")
    categories = [{"id": id, "name": name} for id, name in enumerate(classes, 1)]
    start = {
        "info": {"description": "Predicted by yolo-dvc"},
        "licenses": [],
        "categories": categories,
    }
    with TemporaryFile(dir=path.parent) as images, TemporaryFile(dir=path.parent) as annotations:
        try:
            yield write
        finally:
            with whole_file(path) as file:
                file.write(json.dumps(start).removesuffix("}").encode())
                for key, entries in {"images": images, "annotations": annotations}.items():
                    file.write(f',\n"{key}": ['.encode())
                    entries.seek(1)  # past the first comma
                    shutil.copyfileobj(entries, file)
                    file.write(b"\n]")
                file.write(b"}\n")


def require_distinct_names(sources: Sequence[Source]) -> None:
    """Some file systems, and our reader, take no notice of letter case."""
    owners: dict[str, Source] = {}
    for source in sources:
        if (first := owners.setdefault(_stem(source).casefold(), source)) != source:
            raise UserError(
                f"{first.title} and {source.title} would share one label file; rename one"
            )


def _stem(source: Source) -> str:
    name = source.name if is_video(source.location) else source.name.with_suffix("")
    # It goes in lists of one name a line, and in JSON.
    text = "__".join(name.parts).replace("\\", "_").encode(errors="replace").decode()
    return fitting(tidy(text).lstrip(".") or "_", NAME_ROOM)


def _write_picture(result: Result, folder: Path) -> str:
    """The file itself if every tool shows it as the model saw it, or else those pixels."""
    picture, frame, content = result.picture, result.found.frame, io.BytesIO()
    name = _stem(result.source) + (f"__{frame.number:06d}" if frame else "")
    is_photograph = picture.format == "JPEG" or (frame and frame.time is not None)
    kind = "JPEG" if is_photograph else "PNG"
    if picture.format == kind and picture.is_plain:
        content.write(picture.content)
    else:
        picture.copy().save(content, kind, quality=JPEG_QUALITY, compress_level=1)
    if (path := folder / (name + SUFFIXES[kind])).exists():
        raise UserError(f"{result.source.title} and another input would both be {path}; rename one")
    write_whole(path, content.getvalue())
    return path.name


def _boxes(result: Result) -> tuple[Array, Array]:
    """With their labels. A dataset's boxes lie inside their picture."""
    boxes = np.clip(result.found.boxes, 0, result.found.size * 2)
    kept = sizes(boxes).min(axis=1) >= THINNEST
    return result.found.labels[kept], boxes[kept]


def _listed(entry: object) -> bytes:
    return f",\n{json.dumps(entry)}".encode()

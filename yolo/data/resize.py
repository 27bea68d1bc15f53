"""Writing one chosen image upright and at its scale, with its boxes still on their objects."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from yolo.config.data import DataParams
from yolo.core.boxes import Array, Size, Truth
from yolo.core.manifest import Manifest
from yolo.core.pictures import MAX_PIXELS, BadPicture, Header, Turn, read_resized
from yolo.core.scaling import Scaling
from yolo.data.duplicates import file_hash, fingerprint
from yolo.data.selection import Chosen

JPEG_QUALITY, MAX_JPEG_SIDE = 95, 65_500


class Resized(NamedTuple):
    file: str
    size: Size
    source_name: str
    source_size: Size
    source_hash: str
    unlabelled: tuple[int, ...]
    boxes: Array  # [N, 7], the fields of selection.Box in the new pixels
    fingerprint: Array
    repairs: list[str]


def write_resized(chosen: Chosen, target: Path, params: DataParams, scaling: Scaling) -> Resized:
    found = chosen.image.find()

    def size_for(upright: Size) -> Size:
        width, height = scaling.extracted_size(upright)
        if width * height > MAX_PIXELS or max(width, height) > MAX_JPEG_SIDE:
            raise BadPicture(f"{found.name}: {width} x {height} at its scale; cut it into parts")
        return width, height

    pixels, header = read_resized(found.path, size_for, found.name)
    size, frame = (pixels.shape[1], pixels.shape[0]), chosen.frame or header.upright

    repairs = ["images_found_by_base_name"] if found.moved else []
    if frame not in (header.stored, header.upright):
        _require_rescalable(found.name, frame, header, params)
        repairs.append("boxes_rescaled_to_the_file")
    boxes = np.array(chosen.boxes, dtype=np.float64).reshape(-1, 7)
    boxes[:, 1:6] /= [*frame, *frame, frame[0] * frame[1]]
    if any(header.turn):
        repairs.append("images_turned_upright")
        if _drawn_on_stored(frame, header):
            boxes[:, 1:5] = _turned(boxes[:, 1:5], header.turn)
            repairs.append("labels_turned_with_their_image")
    boxes[:, 1:6] *= [*size, *size, size[0] * size[1]]

    Image.fromarray(pixels).save(target, "JPEG", quality=JPEG_QUALITY)
    source = found.name, header.upright, file_hash(found.path)
    return Resized(
        target.name, size, *source, chosen.unlabelled, boxes, fingerprint(pixels), repairs
    )


def _require_rescalable(name: str, frame: Size, header: Header, params: DataParams) -> None:
    sizes = "{}: declared as {} x {}, but the file is {} x {}".format(name, *frame, *header.upright)
    if frame[::-1] == header.stored:
        raise BadPicture(f"{sizes}, with no EXIF tag to say which way it was turned")
    if params.wrong_size != "rescale":
        raise BadPicture(
            f"{sizes} (data.wrong_size: `rescale` if the boxes fit the declared size, "
            "`keep` if they fit the file)"
        )


def _drawn_on_stored(frame: Size, header: Header) -> bool:
    """Only a quarter turn of an oblong shows in the size. Otherwise labels count as upright."""
    oblong = frame[0] != frame[1] and header.stored[0] != header.stored[1]
    lies_as_stored = (frame[0] > frame[1]) == (header.stored[0] > header.stored[1])
    return header.turn.transpose and oblong and lies_as_stored


def _turned(boxes: Array, turn: Turn) -> Array:
    """In fractions of the picture."""
    corners = boxes.reshape(-1, 2, 2)
    if turn.transpose:
        corners = corners[..., ::-1]
    corners = np.where([turn.flip_x, turn.flip_y], 1 - corners, corners)
    return np.sort(corners, axis=1).reshape(-1, 4)


def manifest_of(
    images: list[Resized], folder: Path, classes: list[str], scaling: Scaling, synthetic: bool
) -> tuple[Manifest, Array]:
    """With each box's area."""
    truth, areas = _truth_of(images)
    unlabelled = np.zeros((len(images), len(classes)), dtype=bool)
    for row, image in zip(unlabelled, images, strict=True):
        row[list(image.unlabelled)] = True
    manifest = Manifest(
        folder=folder,
        classes=classes,
        scaling=scaling,
        files=[image.file for image in images],
        sizes=np.array([image.size for image in images], dtype=int).reshape(-1, 2),
        source_names=[image.source_name for image in images],
        source_sizes=np.array([image.source_size for image in images], dtype=int).reshape(-1, 2),
        truth=truth,
        synthetic=synthetic,
        unlabelled=unlabelled,
        source_hashes=[image.source_hash for image in images],
    )
    return manifest, areas


def _truth_of(images: list[Resized]) -> tuple[Truth, Array]:
    """With each box's area."""
    boxes = np.concatenate([np.empty((0, 7)), *(image.boxes for image in images)])
    positions = np.repeat(np.arange(len(images)), [len(image.boxes) for image in images])
    labels, crowds = boxes[:, 0].astype(int), boxes[:, 6].astype(bool)
    return Truth(positions, labels, boxes[:, 1:5], crowds), boxes[:, 5]


def scaling_for(params: DataParams, train: list[Resized] | None = None) -> Scaling:
    """The rule for the training images; given those, the rule for all others."""
    scaling = Scaling(image_size=params.image_size, min_scale=params.min_scale)
    if not train:
        return scaling
    sizes, source_sizes = np.array([(one.size, one.source_size) for one in train]).swapaxes(0, 1)
    return scaling.fitted_to(_truth_of(train)[0].objects, sizes, source_sizes)

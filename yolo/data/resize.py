"""Writing one chosen image as an upright square, with its boxes still on their objects."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolo.config.data import DataParams
from yolo.core.boxes import Array
from yolo.core.pictures import BadPicture, Header, Turn, read_square
from yolo.data.duplicates import fingerprint
from yolo.data.selection import Chosen

JPEG_QUALITY = 95


class Resized(NamedTuple):
    file: str
    source_name: str
    boxes: Array  # [N, 7], the fields of selection.Box in the new pixels
    fingerprint: Array
    repairs: list[str]


def write_resized(chosen: Chosen, target: Path, params: DataParams) -> Resized:
    found, size = chosen.image.find(), params.image_size
    pixels, header = read_square(found.path, size, found.name)
    width, height = frame = chosen.frame or header.upright

    repairs = ["images_found_by_base_name"] if found.moved else []
    if frame not in (header.stored, header.upright):
        _require_rescalable(found.name, frame, header, params)
        repairs.append("boxes_rescaled_to_the_file")
    boxes = np.array(chosen.boxes, dtype=np.float64).reshape(-1, 7)
    boxes[:, 1:6] *= [*[size / width, size / height] * 2, size**2 / (width * height)]
    if any(header.turn):
        repairs.append("images_turned_upright")
        if _drawn_on_stored(frame, header):
            boxes[:, 1:5] = _turned(boxes[:, 1:5], header.turn, size)
            repairs.append("labels_turned_with_their_image")

    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    target.write_bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].data)
    return Resized(target.name, found.name, boxes, fingerprint(pixels), repairs)


def _require_rescalable(
    name: str, frame: tuple[int, int], header: Header, params: DataParams
) -> None:
    sizes = "{}: declared as {} x {}, but the file is {} x {}".format(name, *frame, *header.upright)
    if frame[::-1] == header.stored:
        raise BadPicture(f"{sizes}, with no EXIF tag to say which way it was turned")
    if params.wrong_size != "rescale":
        raise BadPicture(
            f"{sizes} (data.wrong_size: `rescale` if the boxes fit the declared size, "
            "`keep` if they fit the file)"
        )


def _drawn_on_stored(frame: tuple[int, int], header: Header) -> bool:
    """Only a quarter turn of an oblong shows in the size. Otherwise labels count as upright."""
    oblong = frame[0] != frame[1] and header.stored[0] != header.stored[1]
    lies_as_stored = (frame[0] > frame[1]) == (header.stored[0] > header.stored[1])
    return header.turn.transpose and oblong and lies_as_stored


def _turned(boxes: Array, turn: Turn, size: int) -> Array:
    corners = boxes.reshape(-1, 2, 2)
    if turn.transpose:
        corners = corners[..., ::-1]
    corners = np.where([turn.flip_x, turn.flip_y], size - corners, corners)
    return np.sort(corners, axis=1).reshape(-1, 4)

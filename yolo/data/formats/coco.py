"""COCO JSON, as COCO, CVAT, Label Studio, FiftyOne and Roboflow write it."""

import math
import re
from collections import Counter

import msgspec

from yolo.data.dataset import Annotation, LabelFile, LabelledImage, declared_size
from yolo.data.formats import geometry
from yolo.data.formats.json_text import decode_json
from yolo.data.split_names import split_named_in
from yolo.data.tree import slashed
from yolo.errors import UserError
from yolo.utils.text import tidy

USUAL_NAMES = re.compile(r"instances_.*\.json|.*\.coco\.json", re.IGNORECASE)
OTHER_TASKS = ("captions_", "stuff_", "panoptic_", "image_info_")
KEYPOINTS = "person_keypoints_"  # with the boxes of one class of `instances_` again
OVERHANG = 2  # pixels past the edge that rounding does not explain

Id = int | float | str


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None
    split: object = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float | None, ...] | None = None
    area: float | None = None
    iscrowd: bool | float | None = None
    segmentation: msgspec.Raw = msgspec.Raw()  # most of the file; parsed only if it is needed
    attributes: object = None  # CVAT's, with `rotation` in degrees
    rotation: object = None  # other tools', about a point and in a unit of their own
    angle: object = None


class _Mask(msgspec.Struct):
    counts: str | list[int]
    size: tuple[int, int]  # height, width


_Segmentation = list[list[float] | float] | _Mask


class _Instances(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read(name: str, text: str) -> LabelFile:
    """Annotation ids are not needed, so not read."""
    instances = decode_json(text, _Instances, name, "COCO annotations")
    origins, repairs = (name,), Counter[str]()

    labels: dict[Id, str] = {}
    for category in instances.categories:
        if not (label := tidy(str(category.name))):
            raise UserError(f"{name}: the category with id {category.id} has no name")
        if labels.setdefault(_id(category.id), label) != label:
            raise UserError(f"{name}: two categories have the id {category.id}")

    by_name: dict[str, LabelledImage] = {}
    by_id: dict[Id, LabelledImage] = {}
    for entry in instances.images:
        picture, size = slashed(entry.file_name), declared_size(entry.width, entry.height)
        if picture in by_name:
            repairs["repeated_image_entries_merged"] += 1
        image = by_name.setdefault(picture, LabelledImage(picture, [], origins, size))
        if entry.split:
            image.split = split_named_in(str(entry.split))
        if (other := by_id.setdefault(_id(entry.id), image)) is not image:
            raise UserError(f"{name}: {other.name} and {picture} both have the id {entry.id}")

    for row in instances.annotations:
        if not (category_name := labels.get(row.category_id) or labels.get(_id(row.category_id))):
            raise UserError(f"{name}: category_id {row.category_id} is not among the categories")
        if not (owner := by_id.get(row.image_id) or by_id.get(_id(row.image_id))):
            repairs["annotations_of_unlisted_images_dropped"] += 1
            continue
        try:
            owner.annotations.append(_annotation(row, category_name))
        except ValueError as error:
            raise UserError(f"{name}: an annotation of {owner.name} has {error}") from None

    images = list(by_name.values())
    _read_fractions(name, images)
    if _are_corners(images):
        raise UserError(f"{name}: each bbox looks like x1, y1, x2, y2, not x, y, width, height")
    return LabelFile(name, images, list(labels.values()), repairs)


def _id(value: Id) -> Id:
    if isinstance(value, str) and (number := re.fullmatch(r"\s*(-?\d{1,30})(\.0*)?\s*", value)):
        return int(number[1])
    return value


def _annotation(row: _Annotation, label: str) -> Annotation:
    try:
        x, y, width, height = row.bbox or geometry.EMPTY
    except ValueError:
        raise ValueError(f"no bbox of 4 numbers, but {list(row.bbox or ())}") from None
    repair = ""
    if x is None or y is None or not width or not height:
        corners = _outline(row.segmentation)
    else:
        corners = x, y, x + width, y + height
        if row.attributes or row.rotation or row.angle:
            corners, repair = _upright(row, corners)
    x1, y1, x2, y2 = corners
    return Annotation(label, x1, y1, x2, y2, row.area or 0, bool(row.iscrowd), repair)


def _upright(row: _Annotation, corners: geometry.Corners) -> tuple[geometry.Corners, str]:
    if _number(row.rotation) or _number(row.angle):
        if (outline := _outline(row.segmentation)) == geometry.EMPTY:
            raise ValueError("a rotation, whose unit and centre COCO does not define")
        return outline, geometry.FROM_ROTATED
    degrees = _number(row.attributes.get("rotation")) if isinstance(row.attributes, dict) else 0
    if not degrees or b'"counts"' in bytes(row.segmentation):  # a mask's bbox is upright already
        return corners, ""
    return geometry.rotated(corners, math.radians(degrees)), geometry.FROM_ROTATED


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return 0


def _outline(segmentation: msgspec.Raw) -> geometry.Corners:
    """The box of its polygons or its mask; an empty one if it has neither."""
    try:
        parts = msgspec.json.decode(segmentation, type=_Segmentation, strict=False)
    except msgspec.DecodeError:
        return geometry.EMPTY
    if isinstance(parts, _Mask):
        return geometry.mask_box(parts.counts, parts.size[0])
    values = [value for part in parts for value in (part if isinstance(part, list) else [part])]
    return geometry.enclosing(values[::2], values[1::2]) if values[1:] else geometry.EMPTY


def _read_fractions(name: str, images: list[LabelledImage]) -> None:
    """They may come from YOLO labels, where x, y is the centre. Only the edges can tell."""
    images = [image for image in images if geometry.has_fractions(image, 2 * geometry.WHOLE)]
    boxes = [box for image in images for box in image.annotations]
    fit_from_corner = all(max(box.x2, box.y2) <= geometry.WHOLE for box in boxes)
    fit_from_centre = all(min(3 * b.x1 - b.x2, 3 * b.y1 - b.y2) > -0.02 for b in boxes)
    if boxes and (fit_from_centre or not fit_from_corner):
        raise UserError(
            f"{name}: the bbox of {images[0].name} is in fractions of the picture, where x, y may "
            "be a corner or the centre; COCO has the top left corner, width and height in pixels"
        )
    for image in images:
        geometry.read_as_fractions(image)


def _are_corners(images: list[LabelledImage]) -> bool:
    """Every bbox fits as two corners, and most overhang or differ from `area` as COCO's."""
    boxes = misfits = 0
    for image in images:
        for box in image.annotations:
            x2, y2 = box.x2 - box.x1, box.y2 - box.y1
            width, height = image.size or (math.inf, math.inf)
            if not (box.x1 < x2 <= width + OVERHANG and box.y1 < y2 <= height + OVERHANG):
                return False
            area = (x2 - box.x1) * (y2 - box.y1)
            overhangs = max(box.x2 - width, box.y2 - height) > OVERHANG
            misfits += overhangs or (area != x2 * y2 and math.isclose(area, box.area or 0))
            boxes += 1
    return boxes > 1 and misfits > boxes / 2

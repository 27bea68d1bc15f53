"""LabelMe and AnyLabeling: a JSON file an image."""

import math

import msgspec

from yolo.data.dataset import Annotation, LabelFile, LabelledImage, declared_size
from yolo.data.formats import geometry
from yolo.data.formats.json_text import decode_json
from yolo.data.tree import slashed
from yolo.errors import UserError
from yolo.utils.text import tidy

OUTLINES = ("rectangle", "polygon", "quadrilateral", "mask")  # a mask's points are its box
ROTATED = ("rotation", "oriented_rectangle")  # their points are the turned corners
WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early versions drew only polygons
    group_id: int | str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read(name: str, text: str) -> LabelFile:
    content = decode_json(text, _File, name, "LabelMe annotations")
    objects: dict[object, Annotation] = {}
    for position, shape in enumerate(content.shapes):
        box = _annotation(name, shape)
        # The polygons of a group are the visible parts of one object.
        is_part = shape.group_id is not None and shape.shape_type in ("polygon", "mask", None)
        whole = objects.setdefault((box.label, shape.group_id) if is_part else position, box)
        whole.x1, whole.y1 = min(whole.x1, box.x1), min(whole.y1, box.y1)
        whole.x2, whole.y2 = max(whole.x2, box.x2), max(whole.y2, box.y2)
    size = declared_size(content.image_width, content.image_height)
    image = LabelledImage(slashed(content.image_path or ""), [*objects.values()], (name,), size)
    repairs = {
        "points_and_lines_dropped": sum(s.shape_type in WITHOUT_AREA for s in content.shapes)
    }
    return LabelFile(name, [geometry.allow_fractions(image)], repairs=repairs)


def _annotation(name: str, shape: _Shape) -> Annotation:
    kind, points = shape.shape_type or "polygon", shape.points
    if not (label := tidy(str(shape.label))):
        raise UserError(f"{name}: a shape has no label")
    if kind in WITHOUT_AREA or not points:
        return Annotation(label, *geometry.EMPTY, repair=geometry.NO_AREA)
    if kind == "circle" and len(points) == 2:
        diameter = 2 * math.dist(*points)
        return Annotation(label, *geometry.centred(*points[0], diameter, diameter))
    if kind not in OUTLINES + ROTATED:
        raise UserError(f"{name}: the shape_type {kind[:40]!r} with {len(points)} points is no box")
    corners = geometry.enclosing(*zip(*points, strict=True))
    return Annotation(label, *corners, repair=geometry.FROM_ROTATED if kind in ROTATED else "")

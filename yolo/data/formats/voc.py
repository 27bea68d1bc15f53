"""Pascal VOC: an XML file an image, with the shapes that labelling tools have added to it."""

import math
import re
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from yolo.data.dataset import Annotation, LabelFile, LabelledImage, declared_size
from yolo.data.formats import geometry
from yolo.data.tree import slashed
from yolo.errors import UserError
from yolo.utils.text import decode, tidy

CORNERS = ("xmin", "ymin", "xmax", "ymax")
ROOT = re.compile(r"<annotation[\s>/]")


def read(name: str, content: bytes) -> LabelFile | None:
    """None for XML of another kind."""
    root = _parse(name, content)
    if root.tag != "annotation":
        return None
    objects = list(root.iter("object"))
    try:
        if not objects and root.find(".//bndbox") is not None:
            raise ValueError("a <bndbox> is in no <object>")
        annotations = [annotation for item in objects for annotation in _annotations(item)]
        size = root.find("size")
        sides = (_number(size, side, 0) if size is not None else 0 for side in ("width", "height"))
        written = slashed(root.findtext("filename") or "")
        image = LabelledImage(written, annotations, (name,), declared_size(*sides))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None
    return LabelFile(name, [geometry.allow_fractions(image)])


def _annotations(item: Element) -> list[Annotation]:
    if (item.findtext("deleted") or "").strip() == "1":
        return []
    if not (label := tidy(item.findtext("name") or "")):
        raise ValueError("an <object> has no <name>")
    if (turned := item.find("robndbox")) is not None:  # roLabelImg's
        corners = geometry.centred(*(_number(turned, tag) for tag in ("cx", "cy", "w", "h")))
        boxes, radians = [corners], _number(turned, "angle")
    else:
        boxes = list(map(_corners, item.findall("bndbox") or item.findall("polygon")))
        radians = _rotation(item)
    if not boxes:
        raise ValueError(f"the <object> {label} has no <bndbox>, <robndbox> or <polygon>")
    repair = geometry.FROM_ROTATED if radians else ""
    return [
        Annotation(label, *(geometry.rotated(box, radians) if radians else box), repair=repair)
        for box in boxes
    ]


def _corners(shape: Element) -> geometry.Corners:
    if shape.find("xmin") is None:
        xs, ys = (
            [_number(point, ".") for point in shape.iter() if re.fullmatch(axis, point.tag)]
            for axis in (r"x\d*", r"y\d*")
        )
        if len(xs) == len(ys) > 1:
            return geometry.enclosing(xs, ys)
    x1, y1, x2, y2 = (_number(shape, corner) for corner in CORNERS)
    return x1, y1, x2, y2


def _rotation(item: Element) -> float:
    """CVAT's, in radians. Other tools' have a unit and a centre of their own."""
    for tag in ("angle", "rotation"):
        if any(_number(angle, ".", 0) for angle in item.iter(tag)):
            raise ValueError(f"a box has a <{tag}>, whose unit and centre VOC does not define")
    for attribute in item.iter("attribute"):
        if attribute.findtext("name") == "rotation":
            return math.radians(_number(attribute, "value", 0))
    return 0


def _number(element: Element, tag: str, default: float | None = None) -> float:
    text = (element.findtext(tag) or "").strip()
    try:
        return default if default is not None and not text else float(text)
    except ValueError:
        where = element.tag if tag == "." else tag
        raise ValueError(f"<{where}> should be a number, got {text[:40]!r}") from None


def _parse(name: str, content: bytes) -> Element:
    try:
        root: Element = ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise UserError(f"{name}: declares XML entities, which are never expanded") from None
    except (ValueError, LookupError):
        raise UserError(
            f"{name}: its encoding is not read; save it as UTF-8, and say so in its first line"
        ) from None
    except ParseError as error:
        decode(content, name)  # names the cause, if that is the encoding
        raise UserError(f"{name}: not valid XML: {error}") from None
    return root

"""What a file is, from its name and how it starts. A damaged label file must still count as one."""

import re
from typing import Literal

from yolo.data.folder import class_lists, descriptors
from yolo.data.folder.pairing import PICTURE_SUFFIXES, Pictures
from yolo.data.formats import coco, table, voc, yolo
from yolo.data.split_names import ROLE_WORD, split_named_in
from yolo.data.tree import FileTree, base_of, folder_of, stem_of
from yolo.errors import UserError
from yolo.utils.text import GLIMPSE_BYTES

Kind = Literal[
    "coco",
    "yolo",
    "voc",
    "labelme",
    "csv",
    "predicted csv",
    "coco keypoints",
    "unknown labels",
    "other task",
    "predictions",
    "split list",
    "class list",
    "descriptor",
]

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".odgt")
TEXT_SUFFIXES = (".txt", ".names", ".labels", ".lst", ".list")
# Signs of boxes in a format that is not read.
BOX_KEYS = re.compile(
    r"b?box(es)?|[a-z]box|box_?2d|bounding_?box(es)?|x_?min|x1|points|polygons?|exterior"
    r"|rectanglelabels|shape_attributes|coordinates",
    re.IGNORECASE,
)
CLASS_KEYS = re.compile("label|class|categor|name|tag", re.IGNORECASE)
BOX_TAGS = re.compile(r"<(box|bbox|bndbox|polygon)[\s>]")
BOX_COLUMNS = re.compile(r"bbox.*|box(es)?|x1|xmin|x?center(x)?|cx|w|regionshapeattributes")
PICTURE_AND_BOX = re.compile(r"(?i)\.(jpe?g|png|bmp|tiff?|webp)\W+(\w+\W+)?([\d.]+[ \t,;]+){3}\d")
MEASUREMENTS = re.compile(r"\s*-?\d*\.\d*[1-9][-+.,\deE \t]*(\r|\n|$)")  # a row with no class
LIST_KEYS = re.compile(r'"(train|val)\w*"\s*:\s*\[\s*["\d]', re.IGNORECASE)


def recognise(tree: FileTree, names: list[str], pictures: Pictures) -> dict[str, Kind]:
    """Without the files that are of no use, such as a README or an editor's settings."""
    kinds: dict[str, Kind] = {}
    texts = []
    for name in names:
        lower, kind = name.lower(), None
        if lower.endswith(descriptors.SUFFIXES):
            kinds[name] = "descriptor"
        if not lower.endswith((*JSON_SUFFIXES, *TEXT_SUFFIXES, ".xml", ".csv", ".tsv")):
            continue
        start, has_picture = _start(tree, name), bool(pictures.named(stem_of(name)))
        if lower.endswith(JSON_SUFFIXES):
            kind = _json(tree, name, start, has_picture)
        elif lower.endswith(".xml"):
            kind = _xml(start, has_picture)
        elif not lower.endswith(TEXT_SUFFIXES):
            kind = _csv(name, start)
        elif not (kind := _text(name, start, has_picture)):
            is_figures = not re.search(r"[^\W\d]", start) and not MEASUREMENTS.match(start)
            texts.append((name, has_picture + (is_figures if has_picture else not start.strip())))
        if kind:
            kinds[name] = kind

    # An empty or faulty YOLO file shows two of three signs: a picture, no words, and its company.
    folders = {folder_of(name) for name, kind in kinds.items() if kind == "yolo"}
    for name, signs in texts if folders else ():
        if signs + (folder_of(name) in folders or "/labels/" in f"/{name}") >= 2:
            kinds[name] = "yolo"
    return dict(sorted(kinds.items()))


def _start(tree: FileTree, name: str) -> str:
    try:
        return tree.start_of(name)
    except UserError:
        return ""  # if its name makes it a label file, its reader gives the fault


def _json(tree: FileTree, name: str, start: str, has_picture: bool) -> Kind | None:
    base, keys = base_of(name), set(re.findall(r'"(\w+)"\s*:', start))
    # Up to four bytes a character: a start that is shorter than this is the whole file.
    is_cut = len(start) < GLIMPSE_BYTES // 4 and not _is_closed(start)
    if base.startswith(coco.KEYPOINTS):
        return "coco keypoints"
    if base.startswith(coco.OTHER_TASKS):
        return "other task"
    if "shapes" in keys and (has_picture or "points" in keys or "imagePath" in keys):
        return "labelme"
    if has_picture and (is_cut or "imageData" in keys):
        return "labelme"
    if coco.USUAL_NAMES.fullmatch(base):
        return "coco"
    is_named_as_labels = split_named_in(name) or ROLE_WORD.search(name.lower())
    if is_cut and (keys & {"info", "licenses"} or (not keys and (start or is_named_as_labels))):
        return "coco"
    if keys & {"images", "annotations", "categories", "licenses"} and _is_coco(tree, name):
        return "coco"
    if "score" in keys and keys & {"image_id", "detections"}:
        return "predictions"
    has_objects = any(map(BOX_KEYS.fullmatch, keys)) and any(map(CLASS_KEYS.search, keys))
    if has_objects and (has_picture or _mentions_picture(start)):
        return "unknown labels"
    return "split list" if LIST_KEYS.search(start) or split_named_in(base) else None


def _is_coco(tree: FileTree, name: str) -> bool:
    try:
        text = tree.text(name)
    except UserError:
        return True
    annotations, images, categories = (
        f'"{key}"' in text for key in ("annotations", "images", "categories")
    )
    if not _is_closed(text):
        return annotations or images or bool(split_named_in(name))
    return annotations and images and (categories or '"bbox"' in text)


def _is_closed(text: str) -> bool:
    return text[-100:].rstrip().endswith(("}", "]")) and text.count("{") == text.count("}")


def _xml(start: str, has_picture: bool) -> Kind | None:
    if voc.ROOT.search(start) or (has_picture and not re.search(r"</|/>", start)):
        return "voc"
    return (
        "unknown labels" if BOX_TAGS.search(start) and (has_picture or "<image" in start) else None
    )


def _csv(name: str, start: str) -> Kind | None:
    header = table.find_header(start)
    if header and header.has_boxes:
        return "predicted csv" if "score" in header.columns else "csv"
    if any(map(BOX_COLUMNS.fullmatch, header.names)) if header else PICTURE_AND_BOX.search(start):
        return "unknown labels"
    is_list = split_named_in(base_of(name)) or (header and "split" in header.columns)
    return "split list" if is_list else None


def _text(name: str, start: str, has_picture: bool) -> Kind | None:
    base = base_of(name)
    row = yolo.ROW.match(start)
    if row and (has_picture or all(re.match(r"-?[01]?\.|[01]$", n) for n in row[0].split()[1:5])):
        return "yolo"  # without a picture, only fractions tell it from any table of figures
    if class_lists.USUAL_NAMES.fullmatch(base):
        return "class list"
    if has_picture:
        return "yolo" if yolo.NUMBERS.search(start) and not MEASUREMENTS.match(start) else None
    if PICTURE_AND_BOX.search(start):
        return "unknown labels"
    if class_lists.UNUSUAL_NAMES.fullmatch(base) and not _mentions_picture(start):
        return "class list"
    return "split list" if split_named_in(base) or "imagesets/" in name.lower() else None


def _mentions_picture(text: str) -> bool:
    text = text.lower()
    return any(suffix in text for suffix in PICTURE_SUFFIXES)

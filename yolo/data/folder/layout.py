"""yolo-dvc.yaml, in which a user says what a folder does not show by itself."""

import re
from fnmatch import translate
from typing import Annotated, Literal

from pydantic import BeforeValidator

from yolo.config.data import as_list
from yolo.config.schema import Schema, read_yaml, validate
from yolo.data.dataset import LAYOUT_FILE
from yolo.data.split_names import split_name
from yolo.data.tree import FileTree, is_within, slashed
from yolo.errors import UserError

Format = Literal["coco", "yolo", "voc", "labelme", "csv"]
# Of two sets of the same labels, the earlier here is read.
FORMATS: dict[Format, str] = {
    "coco": "COCO",
    "voc": "Pascal VOC",
    "labelme": "LabelMe",
    "yolo": "YOLO",
    "csv": "CSV",
}
TABLES = ("coco", "csv")  # one file labels many pictures; in the other formats, one


def _numbered(names: object) -> object:
    return dict(enumerate(names)) if isinstance(names, list) else names


Names = Annotated[dict[int, str], BeforeValidator(_numbered)]
Texts = Annotated[list[str], BeforeValidator(as_list)]


class Part(Schema):
    """Paths are relative to the dataset folder."""

    annotations: str | None = None  # a file for TABLES, or else a folder
    images: str | None = None  # a folder
    list: str | None = None  # a text file that names the split's images


class Layout(Schema):
    parts: Texts = []  # folders that are each a dataset, the oldest first
    absent: Texts = []  # classes that the labels do not list, and no picture shows
    format: Format | None = None
    splits: dict[str, Annotated[list[Part], BeforeValidator(as_list)]] = {}
    ignore: Texts = []  # files, folders and patterns
    names: Names = {}  # yolo: the class of each number
    rows: Literal["boxes", "polygons"] | None = None  # yolo: what rows of over 5 numbers are

    @property
    def split_parts(self) -> list[tuple[str, Part]]:
        return [(split, part) for split, parts in self.splits.items() for part in parts]


def read_layout(tree: FileTree) -> Layout:
    """An empty one if the folder has none."""
    if not (file := tree.file(LAYOUT_FILE)):
        return Layout()
    path = tree.root / file
    layout = validate(Layout, read_yaml(path), path)
    if layout.parts:
        return _with_checked_parts(layout, tree)
    if layout.splits and not layout.format:
        raise UserError(f"{path}: format: required with `splits`")

    def existing(split: str, key: str, name: str) -> str:
        name = slashed(name)
        if key == "list" or (key == "annotations" and layout.format in TABLES):
            kind, found = "file", tree.file(name)
        else:
            kind, found = "folder", name if name in tree.folders else None
        if not found:
            raise UserError(f"{path}: splits.{split}.{key}: no {kind} {name} inside the dataset")
        return found

    splits: dict[str, list[Part]] = {}
    for split, part in layout.split_parts:
        needed = "images" if layout.format == "yolo" else "annotations"
        if not getattr(part, needed):
            raise UserError(f"{path}: splits.{split}.{needed}: required")
        checked = Part(**{key: existing(split, key, name) for key, name in part if name})
        splits.setdefault(split_name(split), []).append(checked)
    return layout.model_copy(update={"splits": splits})


def _with_checked_parts(layout: Layout, tree: FileTree) -> Layout:
    path, parts = tree.root / LAYOUT_FILE, list(map(slashed, layout.parts))
    if idle := sorted(layout.model_fields_set - {"parts", "ignore"}):
        raise UserError(
            f"{path}: {idle[0]}: has no effect beside `parts`; put it in a part's own {LAYOUT_FILE}"
        )
    for index, part in enumerate(parts):
        if part == "." or part not in tree.folders:
            raise UserError(f"{path}: parts: no folder {part} inside the dataset")
        for other in parts[:index]:
            if is_within(f"{part}/", other) or is_within(other, part):
                raise UserError(f"{path}: parts: {other} and {part} overlap")
    return layout.model_copy(update={"parts": parts})


def ignored_files(tree: FileTree, layout: Layout) -> set[str]:
    ignored: set[str] = set()
    for entry in map(slashed, layout.ignore):
        patterns = translate(entry), translate(f"{entry}/*"), rf"{re.escape(entry)}(/|\Z)"
        ignored.update(filter(re.compile("|".join(patterns)).match, tree.files))
    return ignored - {tree.file(LAYOUT_FILE)}

"""Recognising the format of a dataset folder."""

from pathlib import Path

from yolo.config.schema import read_yaml, validate
from yolo.data.dataset import Dataset, split_name
from yolo.data.formats import coco, voc, yolo
from yolo.data.formats.layout import LAYOUT_FILE, Layout, Part
from yolo.data.tree import FileTree, slashed
from yolo.errors import UserError

READERS = {"coco": coco.read, "yolo": yolo.read, "voc": voc.read}


def read_folder(root: Path) -> Dataset:
    tree = FileTree(root)
    layout = _written_layout(tree) if tree.file(LAYOUT_FILE) else _discovered_layout(tree)
    return READERS[layout.format](tree, layout)


def _discovered_layout(tree: FileTree) -> Layout:
    for discover in (coco.discover, yolo.discover, voc.discover):
        if layout := discover(tree):
            return layout
    raise UserError(
        f"{tree.root}: no dataset recognised. Looked for:\n"
        "  COCO: a .json file with `images`, `annotations` and `categories`\n"
        "  YOLO: .txt labels, with a data.yaml that has `names`, a classes.txt or a .names file\n"
        "  Pascal VOC: .xml files with an <annotation> root\n"
        f"To name the parts yourself, write {tree.root / LAYOUT_FILE}:\n"
        "  format: coco  # or yolo, voc\n"
        "  splits:\n"
        "    train: {annotations: labels/first.json, images: photos}\n"
        "    val: {annotations: labels/second.json, images: photos}"
    )


def _written_layout(tree: FileTree) -> Layout:
    path = tree.root / str(tree.file(LAYOUT_FILE))
    content = read_yaml(path)
    content["names"] = yolo.numbered(content.get("names", {}))
    layout = validate(Layout, content, path)
    if layout.format == "yolo" and not layout.names:
        raise UserError(f"{path}: names: the yolo format needs the list of class names")

    def existing(split: str, key: str, name: str) -> str:
        name = slashed(name)
        if key == "list" or (key, layout.format) == ("annotations", "coco"):
            kind, found = "file", tree.file(name)
        else:
            kind, found = "folder", name if name in tree.folders else None
        if not found:
            raise UserError(f"{path}: splits.{split}.{key}: no {kind} {name} inside the dataset")
        return found

    def checked(split: str, part: Part) -> Part:
        needed = "images" if layout.format == "yolo" else "annotations"
        if not getattr(part, needed):
            raise UserError(f"{path}: splits.{split}.{needed}: required")
        return Part(**{key: existing(split, key, name) for key, name in part if name})

    splits: dict[str, list[Part]] = {}
    for split, parts in layout.splits.items():
        splits.setdefault(split_name(split), []).extend(checked(split, part) for part in parts)
    return layout.model_copy(update={"splits": splits})

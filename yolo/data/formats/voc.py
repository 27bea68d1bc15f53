"""Pascal VOC: an XML file an image, with or without ImageSets."""

from collections.abc import Callable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from yolo.data.dataset import (
    Annotation,
    Dataset,
    Found,
    LabelledImage,
    declared_size,
    split_name,
    split_named_in,
)
from yolo.data.formats.layout import LAYOUT_FILE, Layout, Part
from yolo.data.tree import FileTree, base_of, folder_of, joined, slashed, without_suffix
from yolo.errors import UserError
from yolo.utils.text import MAX_LABEL_BYTES, name_key, read_bytes, read_lines, tidy

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def discover(tree: FileTree) -> Layout | None:
    files = tree.ending(".xml")
    if not any(_parse(tree.root / name).tag == "annotation" for name in files):
        return None
    splits: dict[str, list[Part]] = {}
    folders = sorted({folder_of(name) for name in files})
    for name in _image_sets(tree):
        start = folder_of(name[: name.lower().rindex("imagesets/")] + "imagesets")
        split = split_name(without_suffix(base_of(name)).replace("default", "train"))
        splits.setdefault(split, []).append(Part(annotations=start, list=name))
    if not splits:
        for folder in folders:
            part = Part(annotations=folder)
            splits.setdefault(split_named_in(folder) or "train", []).append(part)
    return Layout(format="voc", splits=splits)


def read(tree: FileTree, layout: Layout) -> Dataset:
    dataset, used = Dataset(), set[str]()
    finders: dict[tuple[str, str], Callable[[str], Found]] = {}
    for split, parts in layout.splits.items():
        images = dataset.splits.setdefault(split, [])
        chosen = {name: part for part in parts for name in _label_files(tree, part)}
        for name, part in chosen.items():
            folder = folder_of(name)
            if (split, folder) not in finders:
                places = [part.images] if part.images else _usual_image_folders(folder)
                finders[split, folder] = tree.finder(places, split_named_in(folder))
            if not tree.file(name):
                stem = without_suffix(base_of(name))
                images.append(LabelledImage(stem, finders[split, folder], [], has_labels=False))
            elif image := _image(tree, name, finders[split, folder]):
                images.append(image)
        used |= chosen.keys()

    if any(part.list for parts in layout.splits.values() for part in parts):
        dataset.repairs["label_files_in_no_split_left_out"] = len(set(tree.ending(".xml")) - used)
    labelled = (image for images in dataset.splits.values() for image in images)
    labels = dict.fromkeys(
        annotation.label for image in labelled for annotation in image.annotations
    )
    dataset.classes = sorted(labels, key=name_key)
    return dataset


def _image_sets(tree: FileTree) -> list[str]:
    sets = []
    for name in tree.ending(".txt"):
        folder, stem = folder_of(name), without_suffix(base_of(name)).lower()
        if not folder.lower().endswith(("imagesets", "imagesets/main")):
            continue
        if stem == "trainval" and tree.file(joined(folder, "train.txt")):
            continue
        if stem == "default" or split_name(stem) in ("train", "val", "test"):
            sets.append(name)
    return sets


def _label_files(tree: FileTree, part: Part) -> list[str]:
    """A listed image that has no XML file gets the name that the file would have."""
    folder = str(part.annotations)
    files = tree.ending(".xml", within=folder)
    if not part.list:
        split = split_named_in(folder)
        return [name for name in files if split_named_in(folder_of(name)) == split]
    by_id: dict[str, list[str]] = {}
    for name in files:
        parts = without_suffix(name).split("/")
        for skip in range(len(parts)):
            by_id.setdefault(name_key("/".join(parts[skip:])), []).append(name)
    lines = [line for _, line in read_lines(tree.root / part.list)]
    val = tree.file(joined(folder_of(part.list), "val.txt"))
    if val and base_of(part.list).lower() == "trainval.txt":
        held_out = {line for _, line in read_lines(tree.root / val)}
        lines = [line for line in lines if line not in held_out]
    labels = []
    for line in lines:
        entry = slashed(line)
        spellings = (entry, without_suffix(entry), without_suffix(base_of(entry)))
        found = next((by_id[key] for key in map(name_key, spellings) if key in by_id), [])
        if len(found) > 1:
            raise UserError(
                f"{tree.root / part.list}: {entry} could be {found[0]} or {found[1]}; "
                f"name the label folder in {LAYOUT_FILE} (see docs/datasets.md)"
            )
        labels += found or [joined(folder, base_of(entry) + ".xml")]
    return labels


def _usual_image_folders(labels: str) -> list[str]:
    parts = labels.split("/")
    swapped = [
        "/".join([*parts[:index], images, *parts[index + 1 :]])
        for index, part in enumerate(parts)
        if part.lower() in ("annotations", "labels")
        for images in ("JPEGImages", "images", "data")
    ]
    return [labels, *swapped]


def _image(tree: FileTree, name: str, finder: Callable[[str], Found]) -> LabelledImage | None:
    path = tree.root / name
    root = _parse(path)
    if root.tag != "annotation":
        return None
    # Files get renamed in pairs, and <filename> is left as it was.
    stem, written = without_suffix(base_of(name)), slashed(root.findtext("filename") or "")
    picture = written if tree.images_named(written) and not tree.images_named(stem) else stem
    if without_suffix(base_of(written)) == stem and tree.images_named(written):
        picture = base_of(written)
    size = declared_size(*(_number(root, f"size/{side}", path, 0) for side in ("width", "height")))
    annotations = []
    for item in root.findall("object"):
        if not (label := tidy(item.findtext("name") or "")):
            raise UserError(f"{path}: an <object> has no <name>")
        x1, y1, x2, y2 = (_number(item, f"bndbox/{corner}", path) for corner in CORNERS)
        annotations.append(Annotation(label, x1, y1, x2, y2))
    return LabelledImage(picture, finder, annotations, size)


def _number(element: Element, tag: str, path: Path, default: float | None = None) -> float:
    text = (element.findtext(tag) or "").strip()
    try:
        return default if default is not None and not text else float(text)
    except ValueError:
        raise UserError(f"{path}: <{tag}> should be a number, got {text[:40]!r}") from None


def _parse(path: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(read_bytes(path, MAX_LABEL_BYTES).lstrip())
    except DefusedXmlException:
        raise UserError(f"{path}: declares XML entities, which are never expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(f"{path}: not valid XML: {error}") from None
    return root

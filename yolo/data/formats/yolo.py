"""YOLO text labels: a row `class x y width height` or `class x1 y1 x2 y2 ...`, in fractions."""

import posixpath
from pathlib import Path

from yolo.config.schema import read_yaml, validate
from yolo.core.pictures import SUFFIXES
from yolo.data.dataset import Annotation, Dataset, LabelledImage, split_name, split_named_in
from yolo.data.formats.layout import LAYOUT_FILE, Layout, Part
from yolo.data.tree import FileTree, base_of, folder_of, joined, slashed, without_suffix
from yolo.errors import UserError, listing
from yolo.utils.text import MAX_LABEL_BYTES, read_lines, tidy

NAMES_FILES = ("classes.txt", ".names")
MAX_FRACTION = 2  # anything greater is in pixels


def numbered(names: object) -> object:
    return dict(enumerate(names)) if isinstance(names, list) else names


def discover(tree: FileTree) -> Layout | None:
    if not tree.ending(".txt"):
        return None
    yaml_files = [name for name in tree.ending(".yaml", ".yml") if name.count("/") <= 2]
    preferred = [name for name in yaml_files if without_suffix(base_of(name)) == "data"]
    configs = {name: read_yaml(tree.root / name) for name in preferred or yaml_files}
    configs = {name: config for name, config in configs.items() if "names" in config}
    if len(configs) > 1:
        raise UserError(
            f"{tree.root}: any of {listing(configs)} could describe the dataset; "
            f"name its parts in {LAYOUT_FILE} (see docs/datasets.md)"
        )
    for name, config in configs.items():
        if "kpt_shape" in config:
            raise UserError(f"{tree.root / name}: keypoint labels (kpt_shape) are not supported")
        splits = _configured_splits(tree, name, config) or _splits_by_folder(tree)
        content = {"format": "yolo", "splits": splits, "names": numbered(config["names"])}
        return validate(Layout, content, tree.root / name)

    # Some tools leave a classes.txt beside Pascal VOC labels too.
    names_files = [] if tree.ending(".xml") else tree.ending(*NAMES_FILES)
    class_lists = {tuple(line for _, line in read_lines(tree.root / name)) for name in names_files}
    if len(class_lists) > 1:
        raise UserError(f"{tree.root}: {listing(names_files)} list different classes")
    if class_lists and (splits := _splits_by_folder(tree)):
        return Layout(format="yolo", splits=splits, names=dict(enumerate(class_lists.pop())))
    return None


def read(tree: FileTree, layout: Layout) -> Dataset:
    names = {number: tidy(name) for number, name in sorted(layout.names.items())}
    dataset, finder = Dataset(classes=list(names.values())), tree.finder(["."])
    for split, parts in layout.splits.items():
        labels = {image: label for part in parts for image, label in _pairs(tree, part).items()}
        if split == "train" and not any(labels.values()):
            raise UserError(
                f"{tree.root}: no train image has a .txt label beside it or in a `labels` folder "
                f"next to `images`; name the label folder in {LAYOUT_FILE} (see docs/datasets.md)"
            )
        images = dataset.splits.setdefault(split, [])
        for image, label in labels.items():
            annotations = _read_labels(tree.root / label, names) if label else []
            images.append(
                LabelledImage(image, finder, annotations, fractions=True, has_labels=bool(label))
            )
    return dataset


def _configured_splits(
    tree: FileTree, name: str, config: dict[str, object]
) -> dict[str, list[Part]]:
    start = tree.resolve(str(config.get("path") or "."), folder_of(name)) or folder_of(name)
    by_folder, splits = _splits_by_folder(tree), {}
    for key, value in config.items():
        split = split_name(key)
        if split not in ("train", "val", "test") or value in ("", "null", "~"):
            continue
        entries = [str(entry) for entry in (value if isinstance(value, list) else [value])]
        places = [tree.resolve(entry, start) for entry in entries]
        # `../test/images` must not shrink to an `images` folder that holds another split.
        if all(
            place and (split_named_in(place) or not split_named_in("/".join(entry.split("/")[-2:])))
            for entry, place in zip(entries, places, strict=True)
        ):
            splits[split] = [Part(images=p) if p in tree.folders else Part(list=p) for p in places]
        elif split in by_folder:
            splits[split] = by_folder[split]
        elif split == "train" or len(entries) > 1:
            raise UserError(f"{tree.root / name}: {key}: {listing(entries)} is not in the dataset")
        # Otherwise the split was never exported: Roboflow lists val and test regardless.
    if splits.get("val") == splits.get("train"):
        splits.pop("val", None)
    return splits


def _splits_by_folder(tree: FileTree) -> dict[str, list[Part]]:
    folders = sorted({folder_of(name) for name in tree.ending(*SUFFIXES)})
    if "train" in map(split_named_in, folders):
        folders = list(filter(split_named_in, folders))
    splits: dict[str, list[Part]] = {}
    for folder in folders:
        splits.setdefault(split_named_in(folder) or "train", []).append(Part(images=folder))
    return splits


def _pairs(tree: FileTree, part: Part) -> dict[str, str | None]:
    """Each image's label file."""
    folder = part.images or "."
    images = (
        _listed(tree, part.list, folder) if part.list else tree.ending(*SUFFIXES, within=folder)
    )

    def label_place(name: str) -> str:
        if part.annotations:
            return joined(part.annotations, posixpath.relpath(name, folder))
        parts = name.split("/")
        for index in reversed(range(len(parts))):
            if parts[index].lower() == "images":
                return "/".join([*parts[:index], "labels", *parts[index + 1 :]])
        return name

    pairs = {}
    for image in images:
        text = without_suffix(image) + ".txt"
        pairs[image] = tree.file(label_place(text)) or tree.file(text)

    # A label without a picture stands for a missing image.
    if not part.list and (label_folder := label_place(folder)) != folder:
        paired = set(pairs.values())
        for label in tree.ending(".txt", within=label_folder):
            if label not in paired and not label.endswith(NAMES_FILES):
                stem = without_suffix(posixpath.relpath(label, label_folder))
                if not tree.images_named(stem):
                    pairs[joined(folder, stem)] = label
    return pairs


def _listed(tree: FileTree, list_file: str, folder: str) -> list[str]:
    start = folder if folder != "." else folder_of(list_file)
    find, images = tree.finder([start]), []
    for _, line in read_lines(tree.root / list_file):
        name = slashed(line)
        images.append(
            tree.resolve(name, start) or (find(name).name if tree.images_named(name) else name)
        )
    return images


def _read_labels(path: Path, names: dict[int, str]) -> list[Annotation]:
    annotations = []
    for number, line in read_lines(path, MAX_LABEL_BYTES):
        try:
            annotations.append(_parse_line(line, names))
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
    return annotations


def _parse_line(line: str, names: dict[int, str]) -> Annotation:
    try:
        label, *values = map(float, line.split())
    except ValueError:
        raise ValueError(f"expected numbers with spaces between, got {line[:60]!r}") from None
    if not label.is_integer() or int(label) not in names:
        raise ValueError(f"class {label:g} has no name; the names cover {listing(names)}")
    if len(values) in (4, 5):  # the fifth is a detector's confidence
        x, y, width, height = values = values[:4]
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    else:
        raise ValueError(f"{len(values)} numbers after the class are no box and no polygon")
    if not all(abs(value) <= MAX_FRACTION for value in values):
        raise ValueError("coordinates should be fractions of the image, from 0 to 1")
    return Annotation(names[int(label)], *corners)

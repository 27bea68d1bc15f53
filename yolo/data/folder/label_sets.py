"""All of a folder's label files in one format, read and paired with their pictures."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from yolo.data.account import IGNORED, record
from yolo.data.dataset import LAYOUT_FILE, LabelFile, LabelledImage
from yolo.data.folder import class_lists
from yolo.data.folder.class_lists import ClassList
from yolo.data.folder.descriptors import Descriptor, governing, read_descriptor
from yolo.data.folder.inventory import Inventory
from yolo.data.folder.layout import TABLES, Format
from yolo.data.folder.pairing import Pictures, is_picture, pair_files, pair_tables
from yolo.data.formats import coco, labelme, table, voc, yolo
from yolo.data.split_names import split_named_in
from yolo.data.tree import ancestors, folder_of
from yolo.errors import UserError
from yolo.utils.text import MAX_LABEL_BYTES


@dataclass
class LabelSet:
    format: Format
    files: list[LabelFile] = field(default_factory=list)
    fault: str = ""  # of the whole set
    descriptors: list[Descriptor] = field(default_factory=list)
    name_sources: set[str] = field(default_factory=set)  # the lists that name YOLO's numbers

    @property
    def is_table(self) -> bool:
        return self.format in TABLES

    @cached_property
    def images(self) -> list[LabelledImage]:
        return [image for file in self.files for image in file.images]

    def place_of(self, name: str) -> str:
        """A table stands for itself, and one picture's file for its folder."""
        return name if self.is_table else f"{folder_of(name)}/"

    def split_of(self, file: LabelFile) -> str | None:
        return split_named_in(self.place_of(file.name))


def read_set(inventory: Inventory, format: Format) -> LabelSet:
    tree, labels = inventory.tree, LabelSet(format)
    readers: dict[str, Callable[[str], LabelFile | None]] = {
        "coco": lambda name: coco.read(name, tree.text(name)),
        "csv": lambda name: table.read(name, tree.text(name)),
        "labelme": lambda name: labelme.read(name, tree.text(name)),
        "voc": lambda name: voc.read(name, tree.content(name, MAX_LABEL_BYTES)),
    }
    if format != "yolo":
        labels.files = _read_files(inventory.files[format], readers[format], labels.is_table)
    else:
        try:
            _read_yolo(inventory, labels)
        except UserError as error:
            labels.fault = str(error)
    pair = pair_tables if labels.is_table else pair_files
    parts = [part for _, part in inventory.layout.split_parts]
    pair(labels.files, format, inventory.pictures, parts)
    _drop_ignored(labels, inventory)
    return labels


def _read_files(
    names: list[str], read: Callable[[str], LabelFile | None], is_table: bool
) -> list[LabelFile]:
    files = []
    for name in names:
        try:
            files.append(read(name))
        except UserError as error:
            # A faulty file of one picture still needs that picture, to know its split.
            images = [] if is_table else [LabelledImage("", [], (name,))]
            files.append(LabelFile(name, images, fault=str(error)))
    return [file for file in files if file]


def _read_yolo(inventory: Inventory, labels: LabelSet) -> None:
    """Its rows mean nothing without the descriptors and class lists around them."""
    tree, layout, names = inventory.tree, inventory.layout, inventory.files["yolo"]
    scope_of = _scopes(names)
    if not layout.splits:
        found = [read_descriptor(tree, name) for name in inventory.files["descriptor"]]
        for descriptor in filter(None, found):
            inventory.pass_over(descriptor.name, "another file describes the dataset")
        labels.descriptors = governing([*filter(None, found)], scope_of)

    has_keypoints = any(descriptor.has_keypoints for descriptor in labels.descriptors)
    reader = yolo.RowReader(layout.rows or ("boxes" if has_keypoints else None))
    labels.files = _read_files(
        names, lambda name: reader.read(name, tree.text(name, MAX_LABEL_BYTES)), is_table=False
    )
    lists = [
        ClassList(str(tree.file(LAYOUT_FILE)), class_lists.WRITTEN, layout.names),
        *(ClassList(one.name, class_lists.DESCRIPTOR, one.names) for one in labels.descriptors),
    ]
    # A descriptor that names its class list rules out the others around it.
    named = {
        scope_of(one.names_file): one.names_file for one in labels.descriptors if one.names_file
    }
    unnamed = [name for name in inventory.files["class list"] if scope_of(name) not in named]
    for name in [*named.values(), *unnamed]:
        try:
            lists.append(class_lists.from_text(name, tree.text(name)))
        except UserError:
            if scope_of(name) not in {scope_of(one.file) for one in lists if one.names}:
                raise
    lists = [one for one in lists if one.names]
    labels.name_sources = class_lists.name_classes(labels.files, reader.lines, lists, scope_of)
    labels.fault = reader.doubt()


def _scopes(labels: list[str]) -> Callable[[str], str]:
    """A list or a descriptor speaks for the nearest folder around it that holds labels."""
    folders = set(map(folder_of, labels))
    holding = folders.union(*map(ancestors, folders))

    def scope_of(name: str) -> str:
        mirrored = re.sub(r"(?<![^/])images/", "labels/", name)
        pairs = zip(ancestors(name), ancestors(mirrored), strict=True)
        return next(folder for pair in pairs for folder in pair if folder in holding)

    return scope_of


def _drop_ignored(labels: LabelSet, inventory: Inventory) -> None:
    """The labels of a picture that is ignored go with it."""
    if not (names := [*filter(is_picture, inventory.ignored)]):
        return
    ignored = Pictures(inventory.tree, names)
    for file in labels.files:
        gone = {id(i): i for i in file.images if not i.file and ignored.named(i.name)}
        record(inventory.fates, gone.values(), False, IGNORED)
        file.images = [image for image in file.images if id(image) not in gone]
    labels.files = [file for file in labels.files if file.images or labels.is_table]

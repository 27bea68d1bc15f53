"""The files in which other trainers describe a dataset: a data.yaml, and Darknet's .data."""

import re
from collections.abc import Callable
from typing import NamedTuple

from yolo.config.schema import Schema, read_yaml, validate
from yolo.data.dataset import LAYOUT_FILE
from yolo.data.folder.layout import Names
from yolo.data.split_names import split_name
from yolo.data.tree import FileTree, folder_of, stem_of
from yolo.errors import UserError, listing
from yolo.utils.text import numbered_lines

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*YAML_SUFFIXES, ".data")
NO_VALUE: tuple[object, ...] = ("", "null", "~", "None", [])
_KEY = re.compile(r"""(?m)(^|[{,])[ \t]*["']?(names|train|nc)["']?[ \t]*[:=]""")


class Descriptor(NamedTuple):
    name: str
    root: str  # its `path`
    splits: dict[str, list[str]]  # folders, list files or pictures, as they are written
    names: dict[int, str]
    names_file: str | None
    has_keypoints: bool

    @property
    def is_yaml(self) -> bool:
        return self.name.lower().endswith(YAML_SUFFIXES)


class _Classes(Schema):
    names: Names = {}


def read_descriptor(tree: FileTree, name: str) -> Descriptor | None:
    """None for settings of another kind."""
    if stem_of(name) != "data" and not _KEY.search(tree.start_of(name)):
        return None
    if name.lower().endswith(YAML_SUFFIXES):
        try:
            content = read_yaml(tree.root / name)
        except UserError:
            if stem_of(name) == "data" or "names" in tree.start_of(name):
                raise
            return None
    else:
        lines = numbered_lines(tree.start_of(name))
        pairs = (line.partition("=") for _, line in lines)
        content = {key.strip(): value.strip() for key, _, value in pairs}
    splits = {
        split_name(key): [str(entry) for entry in (value if isinstance(value, list) else [value])]
        for key, value in content.items()
        if split_name(key) in ("train", "val", "test")
        and value not in NO_VALUE
        and not isinstance(value, dict)
    }
    names, names_file = content.get("names", ""), None
    if isinstance(names, str) and re.search(r"\.\w+$", names):
        names, names_file = "", tree.resolve(names, folder_of(name))
    has_classes = {"names", "nc", "classes"} & content.keys()
    if names in NO_VALUE and not ("train" in splits and ("val" in splits or has_classes)):
        return None
    classes = validate(_Classes, {"names": {} if names in NO_VALUE else names}, name).names
    root = str(content.get("path") or ".")
    return Descriptor(name, root, splits, classes, names_file, "kpt_shape" in content)


def governing(descriptors: list[Descriptor], scope_of: Callable[[str], str]) -> list[Descriptor]:
    """One for each part of the dataset: the YAML file nearest to it, and best named."""

    def rank(descriptor: Descriptor) -> tuple[bool, bool, int]:
        name = descriptor.name
        return not descriptor.is_yaml, stem_of(name) != "data", name.count("/")

    by_scope: dict[str, list[Descriptor]] = {}
    for descriptor in sorted(descriptors, key=rank):
        by_scope.setdefault(scope_of(descriptor.name), []).append(descriptor)
    for first, *rest in by_scope.values():
        equals = (one for one in rest if rank(one) == rank(first))
        if rivals := [one.name for one in equals if one._replace(name=first.name) != first]:
            raise UserError(
                f"any of {listing([first.name, *rivals])} could describe the dataset; list the "
                f"others under `ignore` in {LAYOUT_FILE} (see docs/datasets.md)"
            )
    return [group[0] for group in by_scope.values()]

"""The files in which other trainers describe a dataset: a data.yaml, and Darknet's .data."""

import re
from collections.abc import Callable
from typing import NamedTuple

from yolo.config.schema import Schema, read_yaml, validate
from yolo.data.layout import Names
from yolo.data.split_names import split_name
from yolo.data.tree import FileTree, stem_of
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
    names = content.get("names", "")
    if names in NO_VALUE or (isinstance(names, str) and re.search(r"\.\w+$", names)):
        names = {}  # a file of names is found as any other
    if not names and not (
        "train" in splits and ("val" in splits or {"nc", "classes"} & content.keys())
    ):
        return None
    classes = validate(_Classes, {"names": names}, name)
    root = str(content.get("path") or ".")
    return Descriptor(name, root, splits, classes.names, "kpt_shape" in content)


def governing(descriptors: list[Descriptor], scope_of: Callable[[str], str]) -> list[Descriptor]:
    """One for each part of the dataset: the YAML file nearest to it, and best named."""

    def rank(descriptor: Descriptor) -> tuple[bool, bool, int]:
        name = descriptor.name
        return not descriptor.is_yaml, stem_of(name) != "data", name.count("/")

    by_scope: dict[str, list[Descriptor]] = {}
    for descriptor in sorted(descriptors, key=rank):
        by_scope.setdefault(scope_of(descriptor.name), []).append(descriptor)
    for first, *rest in by_scope.values():
        if rivals := [
            one.name for one in rest if rank(one) == rank(first) and one[2:] != first[2:]
        ]:
            raise UserError(
                f"any of {listing([first.name, *rivals])} could describe the dataset; list the "
                "others under `ignore` in yolo-dvc.yaml (see docs/datasets.md)"
            )
    return [group[0] for group in by_scope.values()]

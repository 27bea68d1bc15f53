"""The files of a dataset folder.

Names in labels are only ever looked up in this index, so none can reach outside the folder.
"""

import os
import posixpath
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from yolo.core.pictures import SUFFIXES, BadPicture
from yolo.data.dataset import Found, split_named_in
from yolo.errors import UserError, listing


def slashed(name: str) -> str:
    """A path as any system writes it, with forward slashes and no idle parts."""
    return posixpath.normpath(name.strip().replace("\\", "/"))


def joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(name: str) -> str:
    return posixpath.dirname(name) or "."


def base_of(name: str) -> str:
    return name.rpartition("/")[2]


def without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0]


def is_foreign(name: str) -> bool:
    """Whether a slashed name leads out of the dataset, as another machine's paths do."""
    return name.startswith(("/", "../")) or ":/" in name


def _key(name: str) -> str:
    """Windows and macOS ignore the differences that this removes."""
    return unicodedata.normalize("NFC", name).casefold()


class FileTree:
    """All names are relative to the root, with forward slashes; the root itself is `.`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = {"."}
        self.files = sorted(self._walk(root, ""))
        self._exact = set(self.files)
        self._by_key = {_key(name): name for name in self.files}

    def file(self, name: str) -> str | None:
        return name if name in self._exact else self._by_key.get(_key(name))

    def ending(self, *suffixes: str, within: str = ".") -> list[str]:
        files = self.files
        if within != ".":  # "0" is the character after "/"
            files = files[bisect_left(files, within + "/") : bisect_left(files, within + "0")]
        return [name for name in files if name.lower().endswith(suffixes)]

    def resolve(self, name: str, start: str) -> str | None:
        """The file or folder meant by a possibly stale path: its longest tail that exists."""
        parts = slashed(name).split("/")
        for tail in ("/".join(parts[skip:]) for skip in range(len(parts))):
            for place in (joined(start, tail), tail):
                if found := place if place in self.folders else self.file(place):
                    return found
        return None

    def finder(self, folders: Sequence[str], split: str | None = None) -> Callable[[str], Found]:
        """Finds an image in the first of `folders` that has it, or else by its base name.

        If `split` has an image folder of its own, another split's file of that name is a
        different picture.
        """
        own_folder = split is not None and split in self._folder_splits.values()

        def find(name: str) -> Found:
            for folder in folders:
                if found := self.file(joined(folder, name)):
                    return Found(self.root / found, found)
            matches = self.images_named(name)
            if not is_foreign(name):
                if own_folder:
                    splits = {match: self._folder_splits[folder_of(match)] for match in matches}
                    matches = [match for match in matches if splits[match] in (split, None)]
                    matches = [match for match in matches if splits[match]] or matches
                matches = [m for m in matches if _key(m).endswith("/" + _key(name))] or matches
            if not matches:
                raise BadPicture(f"{name}: missing")
            if len(matches) > 1:
                raise UserError(f"{self.root}: the image {name} could be any of {listing(matches)}")
            found = matches[0]
            return Found(self.root / found, found, not f"/{found}".endswith(f"/{name}"))

        return find

    def images_named(self, name: str) -> list[str]:
        """Every image with this base name, or with this stem if the name has no extension."""
        base = base_of(name)
        return self._images.get(_key(base)) or self._images.get(_key(unquote(base))) or []

    @cached_property
    def _images(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in self.ending(*SUFFIXES):
            base = _key(base_of(name))
            index[base].append(name)
            index[base.rpartition(".")[0]].append(name)
        return index

    @cached_property
    def _folder_splits(self) -> dict[str, str | None]:
        folders = {name.rpartition("/")[0] or "." for name in self.ending(*SUFFIXES)}
        return {folder: split_named_in(folder) for folder in folders}

    def _walk(self, folder: Path, prefix: str) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                if not entry.is_dir():
                    if entry.is_file():
                        yield prefix + entry.name
                elif not entry.is_symlink():
                    self.folders.add(prefix + entry.name)
                    yield from self._walk(Path(entry), f"{prefix}{entry.name}/")
                elif not Path(entry).resolve().is_relative_to(self.root.resolve()):
                    raise UserError(
                        f"{entry.path} links to a folder, where DVC would miss every change: "
                        "copy it, or link its files one by one with `cp -rs`"
                    )

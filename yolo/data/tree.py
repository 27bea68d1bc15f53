"""The one listing of a dataset folder.

Names in labels are only ever looked up in this index, so none can reach outside the folder.
"""

import copy
import os
import posixpath
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from yolo.errors import UserError
from yolo.utils.text import GLIMPSE_BYTES, MAX_TEXT_BYTES, check_size, decode, glimpse

OUTPUT_MARK = ".yolo-dvc-predictions"  # `predict` leaves it in its output folder


def slashed(name: str) -> str:
    """A path as any system writes it, with forward slashes and no idle parts."""
    return posixpath.normpath(name.strip().replace("\\", "/"))


def joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def folder_of(name: str) -> str:
    return name.rpartition("/")[0] or "."


def ancestors(name: str) -> Iterator[str]:
    """From the folder that holds it up to the root."""
    while name != ".":
        name = folder_of(name)
        yield name


def is_within(name: str, folder: str) -> bool:
    return folder == "." or name.startswith(folder + "/")


def within(names: list[str], folder: str) -> list[str]:
    """Those of the sorted `names` at any depth below a folder."""
    if folder == ".":
        return names
    # "0" is the character after "/"
    return names[bisect_left(names, folder + "/") : bisect_left(names, folder + "0")]


def tails(name: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = name.split("/")
    return ["/".join(parts[skip:]) for skip in range(len(parts))]


def base_of(name: str) -> str:
    return name.rpartition("/")[2]


def without_suffix(name: str) -> str:
    return posixpath.splitext(name)[0]


def stem_of(name: str) -> str:
    return without_suffix(base_of(name))


def is_foreign(name: str) -> bool:
    """Whether a slashed name leads out of the dataset, as another machine's paths do."""
    return name.startswith(("/", "../")) or ":/" in name


def path_key(name: str) -> str:
    """Windows and macOS ignore the differences that this removes."""
    return unicodedata.normalize("NFC", name).casefold()


class FileTree:
    """All names are relative to the root, with forward slashes; the root itself is `.`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = {"."}
        self.prediction_folders: set[str] = set()
        self.files = sorted(self._walk(str(root), ""))
        self._exact = set(self.files)

    def only(self, names: list[str]) -> "FileTree":
        """As if the folder held just these of its files."""
        tree = copy.copy(self)
        tree.files, tree._exact = names, set(names)
        tree.folders = {".", *(folder for name in names for folder in ancestors(name))}
        vars(tree).pop("_by_key", None)
        return tree

    def file(self, name: str) -> str | None:
        return name if name in self._exact else self._by_key.get(path_key(name))

    def resolve(self, name: str, start: str) -> str | None:
        """The file or folder meant by a possibly stale path: its longest tail that exists."""
        for tail in tails(slashed(name)):
            for place in (joined(start, tail), tail):
                if found := place if place in self.folders else self.file(place):
                    return found
        return None

    def content(self, name: str, limit: int = MAX_TEXT_BYTES) -> bytes:
        return self._read(name, limit, -1)

    def text(self, name: str, limit: int = MAX_TEXT_BYTES) -> str:
        return decode(self.content(name, limit), name)

    def start_of(self, name: str) -> str:
        """Enough of a file of any size or encoding to tell what it is."""
        return glimpse(self._read(name, None, GLIMPSE_BYTES))

    def _read(self, name: str, limit: int | None, count: int) -> bytes:
        """Errors give the name within the dataset, as they may end up in a stage's output."""
        try:
            with open(f"{self.root}/{name}", "rb") as file:  # noqa: PTH123 (a Path takes as long)
                if limit:
                    check_size(name, os.fstat(file.fileno()).st_size, limit)
                return file.read(count)
        except OSError as error:
            raise UserError(f"{name}: {error.strerror}") from None

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {path_key(name): name for name in self.files}

    def _walk(self, folder: str, prefix: str) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    if entry.name == OUTPUT_MARK and prefix:
                        self.prediction_folders.add(prefix[:-1])
                elif not entry.is_dir():
                    if entry.is_file() or not Path(entry).exists():  # a broken link is reported
                        yield prefix + entry.name
                elif not entry.is_symlink():
                    self.folders.add(prefix + entry.name)
                    yield from self._walk(entry.path, f"{prefix}{entry.name}/")
                elif not Path(entry).resolve().is_relative_to(self.root.resolve()):
                    raise UserError(
                        f"{entry.path} links to a folder, where DVC would miss every change: "
                        "copy it, or link its files one by one with `cp -rs`"
                    )

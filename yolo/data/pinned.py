"""A COCO dataset that never changes, named by a source file: on a server or in a local copy."""

import hashlib
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from yolo.config.schema import Schema
from yolo.core.pictures import BadPicture, read_square
from yolo.data.dataset import Dataset, Found, LabelledImage
from yolo.data.download import BadDownload, Downloader, NotOnServer
from yolo.data.formats import coco
from yolo.data.split_names import split_name
from yolo.data.tree import is_foreign
from yolo.errors import UserError
from yolo.utils.text import MAX_TEXT_BYTES, check_size, decode, read_text

CONNECTIONS = 16


class PinnedSplit(Schema):
    annotations: str  # address or path of a JSON file, or of a zip archive
    member: str | None = None  # the JSON file within the archive
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")  # of `annotations`
    images: str  # address or path of a folder


class PinnedSource(Schema):
    kind: Literal["coco"]
    splits: dict[str, PinnedSplit] = Field(min_length=1)


def read_pinned(source: PinnedSource, start: Path, cache_folder: Path) -> Dataset:
    """Relative paths begin at `start`. No image is touched until it is asked for."""
    downloader, dataset = Downloader(cache_folder), Dataset()

    @cache  # splits share an archive
    def verified(place: str, sha256: str) -> Path:
        if _is_url(place):
            return downloader.fetch(place, lambda path: _verify(path, sha256), key=sha256)
        return _verify(start / Path(place).expanduser(), sha256)

    for name, split in source.splits.items():
        if _is_url(split.images):
            finder, dataset.connections = _remote_finder(split.images, downloader), CONNECTIONS
        else:
            finder = _local_finder(start / Path(split.images).expanduser())
        path = verified(split.annotations, split.sha256.lower())
        origin = split.member or split.annotations
        labels = coco.read(origin, _text(path, split))
        for image in labels.images:
            image.finder = finder
        dataset.add_classes(labels)
        dataset.splits.setdefault(split_name(name), []).extend(labels.images)
    return dataset


def _is_url(place: str) -> bool:
    return place.startswith(("http://", "https://"))


def _verify(path: Path, expected: str) -> Path:
    check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    with path.open("rb") as file:
        actual = hashlib.file_digest(file, "sha256").hexdigest()
    if actual != expected:
        raise UserError(f"{path}: its sha256 is {actual}, but the source file says {expected}")
    return path


def _text(path: Path, split: PinnedSplit) -> str:
    """An archive is read in memory and never unpacked, so its names write nothing."""
    if not split.member:
        return read_text(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(split.member, archive.getinfo(split.member).file_size, MAX_TEXT_BYTES)
            return decode(archive.read(split.member), split.member)
    except (zipfile.BadZipFile, KeyError):
        raise UserError(f"{split.annotations}: not a zip archive with {split.member}") from None


def _inside(image: LabelledImage) -> str:
    return image.base_name if is_foreign(image.name) else image.name


def _local_finder(folder: Path) -> Callable[[LabelledImage], Found]:
    if not folder.is_dir():
        raise UserError(f"{folder}: no such image folder")
    return lambda image: Found(folder / _inside(image), _inside(image))


def _remote_finder(folder: str, downloader: Downloader) -> Callable[[LabelledImage], Found]:
    def find(image: LabelledImage) -> Found:
        url = f"{folder.rstrip('/')}/{quote(_inside(image))}"
        try:
            return Found(downloader.fetch(url, lambda path: read_square(path, 8)), _inside(image))
        except (NotOnServer, BadDownload) as error:
            # Only lasting faults may be skipped. An outage must not change the dataset.
            raise BadPicture(str(error)) from None

    return find

"""Which folders of labels and of pictures belong together, going by their names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from yolo.data.folder.layout import Part
from yolo.data.split_names import ROLE_WORD, SPLIT_WORD, split_named_in
from yolo.data.tree import is_within, joined, path_key

USUAL_FOLDERS = {
    "labels": ("images", "JPEGImages", "data"),
    "annotations": ("JPEGImages", "images", "data"),
}

Named = dict[str, list[str]]  # pictures of one name, by folder


def batch_of(folder: str) -> tuple[str, ...]:
    """What is left of a path without its role words: `day1/valid_imgs` is (day1, val)."""
    words = []
    for part in path_key(folder).split("/"):
        rest = re.sub(r"[\W_]+", " ", ROLE_WORD.sub(" ", SPLIT_WORD.sub(" ", part))).strip()
        words += [word for word in (split_named_in(part), rest) if word]
    return tuple(words)


class Batches:
    """Ranks the folders of pictures for a folder of labels."""

    def __init__(self, candidates: list[Named], parts: Sequence[Part]) -> None:
        # Many labels share one dict of candidates where batches reuse file names.
        distinct = {id(named): named for named in candidates}.values()
        self._folders, self._parts = {folder for named in distinct for folder in named}, parts
        self._batch = cache(batch_of)
        self._with_word: dict[str, set[str]] = defaultdict(set)
        for folder in self._folders:
            for word in self._batch(folder):
                self._with_word[word].add(folder)
        self._usual, self.allowed = cache(self._usual_folders), cache(self._allowed_folders)

    def nearest(self, labels: str, named: Named) -> list[str]:
        """Several if nothing tells them apart."""
        if usual := next((folder for folder in self._usual(labels) if folder in named), None):
            return named[usual]
        own = self._batch(labels)

        def rank(folder: str) -> tuple[bool, bool, int]:
            batch, depth = self._batch(folder), abs(folder.count("/") - labels.count("/"))
            is_another = not set(batch) <= set(own)
            return batch != own, is_another, 0 if is_another else depth

        folders = named.keys() & self.allowed(labels)
        ranks = {folder: rank(folder) for folder in folders if self.share_split(labels, folder)}
        best = min(ranks.values(), default=None)
        return sorted(name for folder in ranks if ranks[folder] == best for name in named[folder])

    def home(self, labels: str) -> str | None:
        """The usual folder for their pictures, if it holds any."""
        return next((folder for folder in self._usual(labels) if folder in self._folders), None)

    def is_near(self, labels: str, folder: str) -> bool:
        is_usual = any(
            is_within(f"{folder}/", usual) for usual in self._usual(labels) if usual != "."
        )
        return is_usual or self._batch(folder) == self._batch(labels)

    def share_split(self, labels: str, folder: str) -> bool:
        """False if each is named for a split, and not for the same."""
        own, other = ({"train", "val", "test"} & {*self._batch(one)} for one in (labels, folder))
        return not other or own <= other

    def _given(self, labels: str) -> Iterable[tuple[str, str]]:
        for part in self._parts:
            if part.annotations and part.images and is_within(f"{labels}/", part.annotations):
                yield part.annotations, part.images

    def _usual_folders(self, labels: str) -> list[str]:
        if given := list(self._given(labels)):
            return [joined(images, posixpath.relpath(labels, start)) for start, images in given]
        parts = labels.split("/")
        swapped = [
            "/".join([*parts[:index], images, *parts[index + 1 :]])
            for index in reversed(range(len(parts)))
            for images in USUAL_FOLDERS.get(parts[index].lower(), ())
        ]
        return [*swapped, labels]

    def _allowed_folders(self, labels: str) -> set[str]:
        """Those with each word of the labels' path that any folder of pictures has."""
        if given := [images for _, images in self._given(labels)]:
            return {f for f in self._folders if any(is_within(f"{f}/", top) for top in given)}
        sets = [self._with_word[word] for word in self._batch(labels) if word in self._with_word]
        return set.intersection(*sorted(sets, key=len)) if sets else self._folders

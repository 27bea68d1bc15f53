"""The split that the paths of a picture and its labels name."""

from collections import defaultdict
from functools import cache

from yolo.data.dataset import LabelledImage
from yolo.data.folder.label_sets import LabelSet
from yolo.data.split_names import split_named_in
from yolo.data.tree import ancestors, base_of, folder_of
from yolo.utils.text import name_key


class PathSplits:
    def __init__(self, labels: LabelSet, classes: list[str]) -> None:
        self._is_table, self._named = labels.is_table, cache(self._named_in)
        places = set(map(self._places, labels.images))
        self._class_folders = _class_folders({place for pair in places for place in pair}, classes)
        self._pictures_count, self.tables_have_val = True, False
        if labels.is_table:
            # A table's pictures may lie anywhere. Their folders count only if they divide it.
            own = {image.split for image in labels.images} | {self._word(t) for t, _ in places}
            by_folder = {self._word(pictures) for _, pictures in places}
            self.tables_have_val = "val" in own
            is_divided = len(by_folder) > 1 and bool(by_folder & {"val", "test"})
            self._pictures_count = is_divided and not self.tables_have_val
        self.named = {self._named(*pair) for pair in places}  # by the labelled pictures' paths

    def split_of(self, image: LabelledImage) -> str | None:
        return image.split or self._named(*self._places(image))

    def _places(self, image: LabelledImage) -> tuple[str, str]:
        pictures = folder_of(image.path)
        if not image.origins:
            return pictures, pictures
        return image.origins[0] if self._is_table else folder_of(image.origins[0]), pictures

    def _named_in(self, labels: str, pictures: str) -> str | None:
        """The labels' own part of the path first, then the picture's, then what they share."""
        if not self._pictures_count:
            return self._word(labels)
        shared = {*_upwards(labels)} & {*_upwards(pictures)}
        return self._word(labels, shared) or self._word(pictures, shared) or self._word(labels)

    def _word(self, path: str, skipped: set[str] | None = None) -> str | None:
        for place in _upwards(path):
            counts = place not in self._class_folders and place not in (skipped or ())
            if counts and (split := split_named_in(base_of(place))):
                return split
        return None


def _upwards(path: str) -> list[str]:
    return [path, *ancestors(path)]


def _class_folders(places: set[str], classes: list[str]) -> set[str]:
    """`train` is a class, and no split, beside another class's folder or inside a split's."""
    keys = set(map(name_key, classes))
    if not any(map(split_named_in, keys)):
        return set()
    children = defaultdict(set)
    for folder in {above for place in places for above in _upwards(place)} - {"."}:
        children[folder_of(folder)].add(folder)
    found: set[str] = set()
    for parent, folders in children.items():
        named = {folder for folder in folders if name_key(base_of(folder)) in keys}
        has_splits = any(split_named_in(base_of(folder)) for folder in folders - named)
        if not has_splits and (len(named) > 1 or split_named_in(parent)):
            found |= named
    return found

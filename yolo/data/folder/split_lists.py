"""Files that name a split's pictures: text lists, ImageSets, and their CSV and JSON forms."""

import re
from functools import cached_property

from yolo.data.dataset import LabelledImage
from yolo.data.folder.pairing import PICTURE_SUFFIXES
from yolo.data.formats import table
from yolo.data.formats.json_text import decode_json
from yolo.data.split_names import split_named_in
from yolo.data.tree import (
    FileTree,
    ancestors,
    base_of,
    folder_of,
    path_key,
    slashed,
    stem_of,
    tails,
    within,
    without_suffix,
)
from yolo.errors import UserError, listing
from yolo.utils.text import numbered_lines

_SUFFIX = re.compile("|".join(rf"\{suffix}\b" for suffix in PICTURE_SUFFIXES), re.IGNORECASE)


def read_list(tree: FileTree, name: str, split: str | None = None) -> dict[str, list[str]]:
    """The entries of each split. Without `split`, the file's name or its content gives that."""
    stem, text = stem_of(name), tree.text(name)
    split = split or ("train" if stem.lower() == "default" else split_named_in(stem))  # CVAT's
    pairs: list[tuple[str | None, object]] = []
    if name.lower().endswith(".json"):
        content = decode_json(text, object, name, "a list of pictures")
        groups = content.items() if isinstance(content, dict) else [(split or "", content)]
        for key, entries in groups:
            if isinstance(entries, list):
                pairs += [(split_named_in(key), entry) for entry in entries]
    elif name.lower().endswith((".csv", ".tsv")) and (header := table.find_header(text)):
        rows = (row for _, row in table.rows(name, text, header))
        pairs = [(split_named_in(row.get("split", "")) or split, row["file"]) for row in rows]
    else:
        pairs = [(split, line) for _, line in numbered_lines(text) if not line.startswith("#")]
    lists: dict[str, list[str]] = {}
    for owner, entry in pairs:
        if owner and isinstance(entry, str | int):
            lists.setdefault(owner, []).append(str(entry))
    return lists


class Lookup:
    """Finds what a list's entry names: by a picture's or label's path, stale or not, or an id."""

    def __init__(self, images: list[LabelledImage], per_picture: bool) -> None:
        self._images, self._per_picture = images, per_picture

    def find(self, entry: str, origin: str, folder: str | None = None) -> str | None:
        """The `path` of an image. `folder` holds it, or else the nearest one around `origin`."""
        # Further columns hold a label file, or VOC's 1 and -1; but a name may have spaces too.
        picture = _SUFFIX.search(entry)
        spellings = [
            entry,
            entry[: picture.end()] if picture else "",
            re.split(r"[\s,;]", entry)[0],
        ]
        for spelling in dict.fromkeys(slashed(one.strip('"')) for one in spellings if one):
            split = split_named_in(folder_of(spelling))
            for tail in tails(path_key(spelling)):
                paths = self._index.get(tail) or self._index.get(without_suffix(tail)) or []
                nearest = (
                    within(paths, one) for one in ([folder] if folder else ancestors(origin))
                )
                paths = next(filter(None, nearest), [])
                if split:  # `val/1.jpg` is never `train/1.jpg`
                    paths = [p for p in paths if split_named_in(folder_of(p)) in (split, None)]
                if paths:
                    return self._only(paths, spelling, origin)
                if "/" in tail and folder_of(tail) in self._folders:
                    break  # its folder is there, so a namesake elsewhere is another picture
        return None

    def _only(self, paths: list[str], entry: str, origin: str) -> str:
        if len(paths) > 1:
            split, name = split_named_in(stem_of(origin)), base_of(entry)
            paths = [path for path in paths if name in (base_of(path), stem_of(path))] or paths
            paths = [path for path in paths if split_named_in(folder_of(path)) == split] or paths
            labelled = [path for path in paths if path in self._labelled]
            if len(labelled) > 1:
                raise UserError(f"{origin}: {entry} could be any of {listing(labelled)}")
            paths = labelled or paths
        return paths[0]

    @cached_property
    def _folders(self) -> set[str]:
        return {path_key(folder_of(image.file)) for image in self._images if image.file}

    @cached_property
    def _labelled(self) -> set[str]:
        return {image.path for image in self._images if image.has_labels}

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for image in sorted(self._images, key=lambda image: image.path):
            labels = image.origins if self._per_picture else ()
            names = {image.path, *map(without_suffix, labels or [image.path])}
            if image.file:
                names.add(without_suffix(image.file))
            for tail in {tail for name in names for tail in tails(path_key(name))}:
                if image.path not in (paths := index.setdefault(tail, []))[-1:]:
                    paths.append(image.path)
        return index

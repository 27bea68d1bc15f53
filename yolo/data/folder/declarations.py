"""What a dataset's own files say of its splits: its layout, descriptors and lists."""

import math
import re
from collections import defaultdict
from functools import cached_property

from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault, LabelledImage
from yolo.data.folder.descriptors import Descriptor
from yolo.data.folder.inventory import Inventory
from yolo.data.folder.label_sets import LabelSet
from yolo.data.folder.pairing import is_picture
from yolo.data.folder.path_splits import PathSplits
from yolo.data.folder.split_lists import Lookup, read_list
from yolo.data.split_names import TRAINVAL, only_names_a_split, split_name, split_named_in
from yolo.data.tree import folder_of, is_within, slashed, stem_of, within
from yolo.errors import UserError, listing

ANOTHER_LIST = "another file gives its split"
BY_NAME = math.inf  # a picture that is named belongs there, whichever folder is around it


class Declarations:
    def __init__(
        self,
        labels: LabelSet,
        unlabelled: list[LabelledImage],
        inventory: Inventory,
        dataset: Dataset,
    ) -> None:
        self._inventory, self._tree, self._dataset = inventory, inventory.tree, dataset
        self._labels, self._images = labels, labels.images + unlabelled
        self._lookup = Lookup(self._images, per_picture=not labels.is_table)
        self._claims: dict[str, dict[str, float]] = defaultdict(dict)  # by path: how closely
        self._lists: dict[str, set[str]] = defaultdict(set)  # the list files of each split
        self._closed: set[str] = set()
        self.is_layout = bool(inventory.layout.splits)
        self.image_set_folders: set[str] = set()  # VOC's ImageSets select from these
        self.unresolved: dict[str, str] = {}  # by split, a list that names nothing here

    @property
    def splits(self) -> set[str]:
        return {split for claims in self._claims.values() for split in claims}

    def splits_of(self, path: str) -> list[str]:
        """Those that claim it most closely."""
        if not (claims := self._claims.get(path)):
            return []
        closest = max(claims.values())
        return [split for split, closeness in claims.items() if closeness == closest]

    def splits_for(self, image: LabelledImage) -> list[str]:
        """Two tables of a layout may name one picture, each for its own split."""
        splits = self.splits_of(image.path) if self._claims else []
        if self.is_layout and self._labels.is_table:
            parts = self._inventory.layout.splits
            return [s for s in splits if any(p.annotations == image.origins[0] for p in parts[s])]
        return splits

    def is_closed(self, split: str) -> bool:
        """Whether it holds nothing but what is declared."""
        return split in self._closed or split_name(split) in self._closed

    def read(self, paths: PathSplits) -> None:
        if self.is_layout:
            self._read_layout()
            return
        for name in filter(_is_plain, self._inventory.files["split list"]):
            self._inventory.pass_over(name, ANOTHER_LIST)
        if paths.tables_have_val:
            return
        self._read_descriptors()
        self._read_lists(has_folders={"train", "val"} <= paths.named)
        self._drop_copies_of_train()
        overlap = [path for path, claims in self._claims.items() if _in_train_and_val(claims)]
        if overlap and len(lists := self._lists["train"] | self._lists["val"]) > 2:
            text = f"{listing(sorted(lists))}: {overlap[0]} is in train by one, in val by another"
            advice = f"Keep one set of lists, and put the others under `ignore` in {LAYOUT_FILE}"
            self._dataset.faults.append(Fault(None, text, advice))

    def _read_layout(self) -> None:
        for split, part in self._inventory.layout.split_parts:
            paths = {
                image.path
                for image in self._images
                if self._is_in_part(image, part.annotations, part.images, bool(part.list))
            }
            if part.list:
                self._closed.add(split)
                folder = part.images if self._labels.format == "yolo" else None
                entries = self._entries(part.list, split)
                paths &= self._listed(part.list, split, entries, folder)
            self._claim(paths, split, BY_NAME)

    def _is_in_part(
        self, image: LabelledImage, labels: str | None, pictures: str | None, has_list: bool
    ) -> bool:
        if self._labels.is_table and image.origins:
            return image.origins[0] == labels
        if pictures and (image.file or not labels) and not is_within(image.path, pictures):
            return False
        if not image.origins:
            return has_list or bool(pictures and self._labels.format == "yolo")
        origin = image.origins[0]
        if labels and not is_within(origin, labels):
            return False
        # `Annotations` does not take in `Annotations/val`.
        is_own = split_named_in(folder_of(origin)) == split_named_in(labels or "")
        return has_list or self._labels.format == "yolo" or is_own

    def _read_descriptors(self) -> None:
        places = [(one, self._places(one)) for one in self._labels.descriptors]
        declared = {split for _, by_split in places for split in by_split}
        for descriptor, by_split in places:
            for split, names in by_split.items():
                self._inventory.use(descriptor.name, "the splits")
                if descriptor.is_yaml and len(places) == 1:
                    self._closed.add(split)
                for name in names:
                    if name in self._tree.folders:
                        self._claim_folder(name, split, declared)
                    elif is_picture(name):
                        self._claim({name}, split, BY_NAME)
                    else:
                        entries = self._entries(name, split)
                        self._claim(self._listed(name, split, entries), split, BY_NAME)

    def _places(self, descriptor: Descriptor) -> dict[str, list[str]]:
        """A split whose path is stale is left to the names of the folders."""
        tree, beside = self._tree, folder_of(descriptor.name)
        found: dict[str, list[str]] = {}
        start = tree.resolve(descriptor.root, beside) or beside
        for split in sorted(descriptor.splits, key=lambda split: split != "train"):
            entries = descriptor.splits[split]
            places = [self._place(entry, start) for entry in entries]
            said = f"{descriptor.name}: `{split}: {listing(entries, 3)}`"
            if split != "train" and entries == descriptor.splits.get("train"):
                self._dataset.notes.append(f"{said} is the same as `train`, and is passed over.")
            elif not all(places) or (split != "train" and places == found.get("train")):
                self._dataset.notes.append(f"{said} names nothing in the dataset.")
            else:
                found[split] = places
        return found

    def _place(self, entry: str, start: str) -> str:
        """`../test/images` must not shrink to an `images` folder that holds another split."""
        place = self._tree.resolve(entry, start) or ""
        names_split = split_named_in("/".join(slashed(entry).split("/")[-2:]))
        has_shrunk = names_split and place in self._tree.folders and not split_named_in(place)
        return "" if has_shrunk else place

    def _claim_folder(self, folder: str, split: str, declared: set[str]) -> None:
        """Without the folders inside it that are named for a split which is not declared."""
        names, own = within(self._names, folder), {split_named_in(folder), TRAINVAL, *declared}
        apart = {
            place
            for place in set(map(folder_of, names))
            if split_named_in(place) not in own
            and any(map(only_names_a_split, place.removeprefix(f"{folder}/").split("/")))
        }
        paths = {self._paths[name] for name in names if folder_of(name) not in apart}
        self._claim(paths, split, 0 if folder == "." else folder.count("/") + 1)

    def _read_lists(self, has_folders: bool) -> None:
        """Each split comes from its plainest lists, such as train.txt before cat_train.txt."""
        inventory, declared = self._inventory, self.splits
        best: dict[str, object] = dict.fromkeys(declared)
        unread = set(inventory.files["split list"]).difference(*self._lists.values())
        for name in sorted(unread, key=lambda name: (_rank(name), name)):
            is_image_set = "imagesets/" in name.lower()
            if has_folders and not is_image_set and not _is_plain(name):
                continue  # such as val_mistakes.txt
            try:
                lists = read_list(self._tree, name)
            except UserError as error:
                if _is_plain(name) and (split := split_named_in(stem_of(name))) not in best:
                    self._dataset.faults.append(Fault(split, str(error)))
                continue
            if not lists and _is_plain(name):
                inventory.pass_over(name, "names no picture")
            for split, entries in lists.items():
                is_settled = best.get(split, _rank(name)) != _rank(name)
                if is_settled or (split == TRAINVAL and "train" in declared):
                    inventory.pass_over(name, ANOTHER_LIST)
                    continue
                is_certain = (_is_plain(name) or len(lists) > 1) and _are_names(entries)
                if not (paths := self._listed(name, split, entries, is_certain=is_certain)):
                    continue
                best[split] = _rank(name)
                self._claim(paths, split, BY_NAME)
                if is_image_set:
                    self._closed.add(split_name(split))
                    self.image_set_folders.update(map(folder_of, paths))
                elif has_folders and split in ("train", "val"):
                    self._require_own_folders(name, split, paths)

    def _require_own_folders(self, name: str, split: str, paths: set[str]) -> None:
        """Nothing says whether the list or the folders are the newer split."""
        if others := sorted(p for p in paths if split_named_in(folder_of(p)) not in (split, None)):
            text = f"{name} lists pictures from another split's folder: {listing(others, 3)}"
            advice = f"Move them, or put the list under `ignore` in {LAYOUT_FILE}"
            self._dataset.faults.append(Fault(split, text, advice))

    def _entries(self, name: str, split: str) -> list[str]:
        try:
            return read_list(self._tree, name, split).get(split, [])
        except UserError as error:
            self._dataset.faults.append(Fault(split, str(error)))
            return []

    def _listed(
        self,
        name: str,
        split: str,
        entries: list[str],
        folder: str | None = None,
        is_certain: bool = True,
    ) -> set[str]:
        """A file that is not certain to be a list is one only if most of it names pictures."""
        try:
            found = [self._lookup.find(entry, name, folder) for entry in entries]
        except UserError as error:
            advice = "Give each picture's folder in the list"
            self._dataset.faults.append(Fault(split, str(error), advice))
            return set()
        absent = [entry for entry, path in zip(entries, found, strict=True) if not path]
        if not is_certain and len(absent) > len(entries) / 2:
            return set()
        if absent:
            self._dataset.notes.append(
                f"{name} names {len(absent)} pictures that are not in the dataset: "
                + listing((entry[:100] for entry in absent), 3)
            )
        if absent and len(absent) == len(entries):
            self.unresolved[split] = name
            self._inventory.pass_over(name, "names no picture")
        else:
            self._inventory.use(name, "the splits")
            self._lists[split].add(name)
        return {path for path in found if path}

    def _drop_copies_of_train(self) -> None:
        """Other trainers need a val, so people give them the training list again."""
        members = defaultdict(set)
        for path, claims in self._claims.items():
            for split in claims:
                members[split].add(path)
        for split in ("val", "test"):
            if members[split] and members[split] == members["train"]:
                self._dataset.notes.append(f"{split} is the same as train, and is passed over.")
                self._closed.discard(split)
                for path in members[split]:
                    del self._claims[path][split]

    def _claim(self, paths: set[str], split: str, closeness: float) -> None:
        for path in paths:
            self._claims[path][split] = max(closeness, self._claims[path].get(split, 0))

    @cached_property
    def _paths(self) -> dict[str, str]:
        """A declared folder may hold the pictures or their labels."""
        return {name: image.path for image in self._images for name in (image.path, *image.origins)}

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._paths)


def _rank(name: str) -> tuple[bool, bool, bool]:
    """ImageSets/Main comes first, and the ImageSets of other tasks last."""
    folder = folder_of(name).lower()
    is_main = folder.endswith(("imagesets", "imagesets/main"))
    return "imagesets" in folder and not is_main, not is_main, not _is_plain(name)


def _is_plain(name: str) -> bool:
    return only_names_a_split(stem_of(name)) or stem_of(name).lower() == "default"


def _are_names(entries: list[str]) -> bool:
    """And not the lines of a log or a table of figures."""
    return all(is_picture(entry) or len(re.split(r"[\s,;]+", entry)) <= 2 for entry in entries)


def _in_train_and_val(claims: dict[str, float]) -> bool:
    return claims.get("train") == claims.get("val") == BY_NAME

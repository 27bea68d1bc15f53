"""A dataset of several parts, each in its own format and with its own class list."""

from collections import defaultdict
from collections.abc import Callable

from yolo.data.account import IGNORED, LISTS, OTHER
from yolo.data.dataset import LAYOUT_FILE, Dataset, Fate, Fault, Found, LabelledImage
from yolo.data.folder.batches import batch_of
from yolo.data.folder.inventory import Inventory
from yolo.data.folder.label_sets import LabelSet
from yolo.data.folder.layout import FORMATS, Layout, ignored_files
from yolo.data.folder.pairing import Pictures, is_picture
from yolo.data.folder.recognise import recognise
from yolo.data.split_names import only_names_a_split
from yolo.data.tree import FileTree, within
from yolo.errors import UserError, listing

REST = ""  # all that is in no folder which holds its own labels and pictures


def outside_parts(tree: FileTree, layout: Layout) -> dict[str, Fate]:
    """The fates of the files that are in none of the layout's `parts`."""
    inside = {name for part in layout.parts for name in within(tree.files, part)}
    ignored, pictures = ignored_files(tree, layout), Pictures(tree, [])
    if hidden := sorted(ignored & inside):
        raise UserError(
            f"{LAYOUT_FILE}: ignore: has no effect on {listing(hidden, 3)}; each part is read by "
            f"its own {LAYOUT_FILE}"
        )
    rest = [name for name in tree.files if name not in inside and name not in ignored]
    kinds = recognise(tree, rest, pictures)
    if strays := [name for name in rest if is_picture(name) or kinds.get(name) in FORMATS]:
        raise UserError(
            f"{listing(dict.fromkeys(name.partition('/')[0] for name in strays), 5)}: in no part "
            f"of the dataset. List such folders under `parts` in {tree.root / LAYOUT_FILE}, or "
            "under `ignore`"
        )
    return (
        dict.fromkeys(rest, Fate(OTHER, False, "neither pictures nor labels"))
        | dict.fromkeys(sorted(ignored), Fate(OTHER, False, IGNORED))
        | {str(tree.file(LAYOUT_FILE)): Fate(LISTS, True, "the parts")}
    )


def move_into(folder: str, dataset: Dataset, find: Callable[[LabelledImage], Found]) -> None:
    """Name a part's files from the dataset's root. An image's `name`, which splits it, stays."""
    for image in _images(dataset):
        image.file, image.finder = image.file and f"{folder}/{image.file}", find
        image.origins = tuple(f"{folder}/{name}" for name in image.origins)
    dataset.fates = {f"{folder}/{name}": fate for name, fate in dataset.fates.items()}
    dataset.faults = [fault._replace(text=f"{folder}: {fault.text}") for fault in dataset.faults]
    dataset.notes = [f"{folder}: {note}" for note in dataset.notes]


def trees_by_format(inventory: Inventory, sets: list[LabelSet]) -> list[FileTree]:
    """Folders that hold their own labels and pictures are parts, if their formats differ.

    Files keep their names, so those of one format are read as if the others were not there.
    """
    tree, formats, entangled = inventory.tree, defaultdict(set), set()
    for labels in sets:
        for file in labels.files:
            folder, pictures = _top(file.name), {_top(i.file) for i in file.images if i.file}
            formats[folder].add(labels.format)
            if pictures - {folder}:
                entangled |= {folder, *pictures}
    has_pictures = {_top(name) for name in tree.files if is_picture(name)}
    for folder in [*formats]:
        is_batch = batch_of(folder) and not only_names_a_split(folder)
        if folder != REST and (folder in entangled or folder not in has_pictures or not is_batch):
            formats[REST] |= formats.pop(folder)

    own = {folder: frozenset(formats[folder]) for folder in sorted(formats)}
    if REST not in own and any(_top(name) not in own for name in inventory.files["split list"]):
        return []  # nothing says which part those lists split
    groups: dict[frozenset[str], list[str]] = {key: [] for key in own.values()}
    # Loose files without labels may be YOLO's class list.
    rest = own.get(REST) or max(groups, key=lambda key: "yolo" in key, default=frozenset())
    for name in tree.files if len(groups) > 1 else ():
        for key in groups if name == tree.file(LAYOUT_FILE) else [own.get(_top(name), rest)]:
            groups[key].append(name)
    return [tree.only(names) for names in groups.values() if names]


def join(parts: list[Dataset]) -> Dataset:
    """The oldest first. Classes are joined by name later, as those of one part's files are."""
    whole, number = Dataset(), 0
    has_names = not all(name.isdigit() for part in parts for name in part.classes)
    for part in parts:
        images = _images(part)
        # Where a format has no class list, a part lists what it annotates. With no class at all,
        # its labels say only that its pictures are empty.
        listed = frozenset(part.classes).union(*part.class_lists) or None
        for image in images:
            image.part += number
            if image.listed is None and len(parts) > 1:
                image.listed = listed and listed | part.absent
        number = max((image.part for image in images), default=number) + 1
        for split, members in part.splits.items():
            whole.splits.setdefault(split, []).extend(members)
        whole.classes += part.classes
        whole.class_lists += part.class_lists
        whole.repairs += part.repairs
        whole.faults += part.faults
        whole.notes += part.notes
        whole.fates |= part.fates
        if part.is_numbered and has_names:
            origin = next((image.origins[0] for image in images if image.origins), "a part")
            text = f"{origin}: no file names its classes, and parts are joined by name"
            whole.faults.append(Fault(None, text, "Put a classes.txt beside the labels"))
    return whole


def _images(dataset: Dataset) -> list[LabelledImage]:
    """Each once, though it may be in two splits."""
    return list({id(i): i for images in dataset.splits.values() for i in images}.values())


def _top(name: str) -> str:
    return name.partition("/")[0] if "/" in name else REST

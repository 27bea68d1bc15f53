"""A picture that is in several parts keeps its first split, and takes the newest labels."""

from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from yolo.config.data import DataParams
from yolo.core.pictures import BadPicture, read_header
from yolo.data.account import record
from yolo.data.dataset import LAYOUT_FILE, Annotation, Dataset, LabelledImage, Splits
from yolo.data.duplicates import file_hash
from yolo.data.folder.repeats import same_labels
from yolo.errors import UserError
from yolo.utils.text import name_key


def without_copies(splits: Splits, dataset: Dataset, params: DataParams) -> Splits:
    """Or else a picture that one part validates on could be trained on through another."""
    names = [split for split, members in splits.items() for _ in members]
    images = [image for members in splits.values() for image in members]
    copies = set()
    for positions in _same_files(images, params):
        first = [n for n in positions if images[n].part == images[positions[0]].part]
        for position in positions[len(first) :]:
            copies.add(position)
            later = images[position]
            record(dataset.fates, [later], False, "the same picture is in another part")
            for n in first if later.has_labels else ():
                record(dataset.fates, [images[n]], False, "labelled again in a later part")
                images[n] = _relabelled(images[n], later, dataset)
            dataset.repairs["pictures_in_two_parts_kept_once_in_their_first_split"] += 1
    kept: Splits = {split: [] for split in splits}
    for position, (split, image) in enumerate(zip(names, images, strict=True)):
        if position not in copies:
            kept[split].append(image)
    return kept


def _same_files(images: list[LabelledImage], params: DataParams) -> list[list[int]]:
    """Groups of positions, the oldest part first. Only files of one size are read."""
    by_size, by_hash = defaultdict(list), defaultdict(list)
    for position, image in sorted(enumerate(images), key=lambda entry: entry[1].part):
        if image.has_labels or params.keep_empty:
            with suppress(BadPicture, OSError):  # it is reported if it is needed
                by_size[image.find().path.stat().st_size].append(position)
    for positions in by_size.values():
        if images[positions[0]].part != images[positions[-1]].part:
            for position in positions:
                with suppress(OSError):
                    by_hash[file_hash(images[position].find().path)].append(position)
    return list(by_hash.values())


def _relabelled(earlier: LabelledImage, later: LabelledImage, dataset: Dataset) -> LabelledImage:
    """The earlier labels stay for the classes that the later part does not list."""
    listed = None if later.listed is None else set(map(name_key, later.listed))
    kept, replaced = list[Annotation](), list[Annotation]()
    for box in earlier.annotations:
        (replaced if listed is None or name_key(box.label) in listed else kept).append(box)
    if not dataset.has_ordered_parts and replaced:
        known = {name_key(name) for name in earlier.listed or ()}
        anew = [box for box in later.annotations if not known or name_key(box.label) in known]
        if not same_labels(
            replace(earlier, annotations=replaced), replace(later, annotations=anew)
        ):
            raise UserError(
                f"{earlier.path} and {later.path} are the same picture with different labels. "
                f"List the folders under `parts` in {LAYOUT_FILE}, the oldest first, or one "
                "under `ignore` (see docs/datasets.md)"
            )
    image = replace(later, name=earlier.name, part=earlier.part)  # backgrounds are drawn by name
    image.also_lists(earlier.listed if earlier.has_labels else frozenset())
    if kept:
        image.annotations = later.annotations + _converted(kept, earlier, later)
        image.origins += earlier.origins
    return image


def _converted(boxes: list[Annotation], old: LabelledImage, new: LabelledImage) -> list[Annotation]:
    """From the units of the `old` labels to those of the `new`."""
    upright = read_header(*new.find()[:2]).upright
    width, height = size = old.size or upright
    if size != (new.size or upright):
        raise UserError(
            f"{old.path} and {new.path} are the same picture, but their labels declare different "
            f"sizes. Mend one, or list it under `ignore` in its {LAYOUT_FILE}"
        )
    x, y = (side ** (old.fractions - new.fractions) for side in (width, height))
    return [replace(b, x1=b.x1 * x, y1=b.y1 * y, x2=b.x2 * x, y2=b.y2 * y) for b in boxes]

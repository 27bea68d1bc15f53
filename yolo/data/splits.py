"""Which images are trained on and which are scored."""

import hashlib
import math
import re
from collections import defaultdict

from yolo.config.data import DataParams
from yolo.core.pictures import BadPicture
from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault, LabelledImage, Splits, refuse
from yolo.data.relabelled import without_copies
from yolo.data.split_names import TRAINVAL, split_name
from yolo.data.summary import HELD_OUT
from yolo.data.tree import folder_of, is_foreign, without_suffix
from yolo.errors import UserError, listing
from yolo.utils.text import name_key

ROBOFLOW_COPY = re.compile(r"\.rf\.[0-9a-f]+$")


def choose_splits(dataset: Dataset, params: DataParams) -> Splits:
    """`train`, `val` and `scored`. Only the last depends on `val_split`, so it never retrains."""
    scored = split_name(params.val_split)
    refuse([fault for fault in dataset.faults if _is_in_use(fault, params)])
    parts: dict[int, Splits] = defaultdict(lambda: defaultdict(list))
    for name, images in dataset.splits.items():
        for image in images:
            parts[image.part][name].append(image)
    splits: Splits = defaultdict(list)
    # Each part by itself, so that a new one moves no earlier picture.
    for part in sorted({0, *parts}):
        for name, images in _split_part(parts[part], not part, dataset, params).items():
            splits[name] += images
    if len(parts) > 1:
        splits = without_copies(splits, dataset, params)

    if scored not in splits:
        raise UserError(f"data.val_split: no split {params.val_split}; there are {listing(splits)}")
    return {"train": splits["train"], "val": splits["val"], "scored": splits[scored]}


def _split_part(splits: Splits, is_first: bool, dataset: Dataset, params: DataParams) -> Splits:
    """The first part must serve alone. A later one may be only a val, or a single picture."""
    for name in dict.fromkeys(["train", "val", split_name(params.val_split)]):
        _require_labels(name, splits.get(name, []))
    if "train" not in splits:
        if not is_first:
            return splits
        others = [name for name in splits if name != "test"]
        if len(others) != 1:
            raise UserError(f"the dataset has no split to train on; it has: {listing(splits)}")
        refuse([fault for fault in dataset.faults if fault.split == others[0]])
        splits["train"] = splits.pop(others[0])
        dataset.notes.append(f"The dataset has no train split, so {others[0]} serves as one.")

    train = _apart_from(splits["train"], splits.get("test", []))
    dataset.repairs["test_images_taken_out_of_train"] += len(splits["train"]) - len(train)
    splits["train"] = train
    if "val" not in splits:
        splits["train"], splits["val"] = _held_out(train, params, is_first)
        dataset.repairs[HELD_OUT] += len(splits["val"])
    return splits


def _is_in_use(fault: Fault, params: DataParams) -> bool:
    return fault.split in (None, "train", TRAINVAL, "val", split_name(params.val_split))


def _require_labels(split: str, images: list[LabelledImage]) -> None:
    if images and not any(image.has_labels for image in images):
        folders = listing(sorted({f"{folder_of(image.path)}/" for image in images}), 3)
        raise UserError(
            f"none of the {len(images)} {split} pictures in {folders} has labels; add them, name "
            f"them in {LAYOUT_FILE}, or list the pictures under `ignore` there "
            "(see docs/datasets.md)"
        )


def _held_out(
    images: list[LabelledImage], params: DataParams, is_needed: bool
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The rest, and about `val_fraction`. However few they are, each side gets an annotated one."""
    names = (image.base_name if is_foreign(image.name) else image.name for image in images)
    ranks = [seeded_rank(name, params.split_seed) for name in names]
    ranked = list(zip(images, ranks, strict=True))
    annotated = sorted({rank for image, rank in ranked if image.annotations})
    if len(annotated) >= 2:
        limit = min(max(params.val_fraction, math.nextafter(annotated[0], 1)), annotated[-1])
    elif is_needed:
        count = sum(bool(image.annotations) for image in images)
        raise UserError(f"{count} annotated images are too few to hold some out as val")
    else:
        limit = min([params.val_fraction, *annotated])
    rest = [image for image, rank in ranked if rank >= limit]
    return rest, [image for image, rank in ranked if rank < limit]


def seeded_rank(name: str, seed: object) -> float:
    """From 0 to 1, by the name alone: adding images changes none. Augmented copies share it."""
    original = ROBOFLOW_COPY.sub("", name_key(without_suffix(name)))
    digest = hashlib.sha256(f"{seed}/{original}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:8]) / 2**64


def _apart_from(train: list[LabelledImage], test: list[LabelledImage]) -> list[LabelledImage]:
    def files(image: LabelledImage) -> set[object]:
        try:
            return {image.find().path}
        except BadPicture:
            return set()

    shared = {image.base_name for image in train} & {image.base_name for image in test}
    test_files = {path for image in test if image.base_name in shared for path in files(image)}
    return [
        image for image in train if image.base_name not in shared or not files(image) & test_files
    ]

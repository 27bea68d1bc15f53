"""Which images are trained on and which are scored."""

import hashlib
import re

from yolo.config.data import DataParams
from yolo.core.pictures import BadPicture
from yolo.data.dataset import Dataset, LabelledImage, split_name
from yolo.data.tree import is_foreign, without_suffix
from yolo.errors import UserError, listing
from yolo.utils.text import name_key

ROBOFLOW_COPY = re.compile(r"\.rf\.[0-9a-f]+$")


def choose_splits(dataset: Dataset, params: DataParams) -> dict[str, list[LabelledImage]]:
    """`train`, `val` and `scored`. Only the last depends on `val_split`, so it never retrains."""
    splits = {name: images for name, images in dataset.splits.items() if images}
    if "train" not in splits:
        others = [name for name in splits if name != "test"]
        if len(others) != 1:
            raise UserError(f"the dataset has no split to train on; it has: {listing(splits)}")
        splits["train"] = splits.pop(others[0])

    train = _apart_from(splits["train"], splits.get("test", []))
    dataset.repairs["test_images_taken_out_of_train"] = len(splits["train"]) - len(train)
    splits["train"] = train
    if "val" not in splits:
        splits["train"], splits["val"] = [], []
        for image in train:
            name = image.base_name if is_foreign(image.name) else image.name
            held_out = seeded_rank(name, params.split_seed) < params.val_fraction
            splits["val" if held_out else "train"].append(image)
        if not splits["train"] or not splits["val"]:
            raise UserError(
                f"{len(train)} images are too few for data.val_fraction {params.val_fraction:g} "
                "to leave some on each side: add images, or change it or data.split_seed"
            )
        dataset.repairs["images_held_out_of_train_as_val"] = len(splits["val"])

    scored = split_name(params.val_split)
    if scored not in splits:
        raise UserError(f"data.val_split: no split {params.val_split}; there are {listing(splits)}")
    return {"train": splits["train"], "val": splits["val"], "scored": splits[scored]}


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

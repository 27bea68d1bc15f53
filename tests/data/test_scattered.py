"""Generated datasets of each format, with files scattered, renamed and added."""

import os
import random
from dataclasses import dataclass
from pathlib import PurePosixPath

import pytest
from PIL import Image

from tests.datasets import assert_adds_up, write
from yolo.errors import UserError

SIDE = 64
SEEDS = int(os.environ.get("SCATTERED_SEEDS", 16))  # hundreds, after a change to the readers
FORMATS = {"coco": ".json", "csv": ".csv", "yolo": ".txt", "voc": ".xml", "labelme": ".json"}
SPLIT_NAMES = {
    "train": ["train", "Training", "train2017", "trainset"],
    "val": ["val", "valid", "Validation", "validate", "val2017", "dev"],
    "test": ["test", "testing", "test-dev"],
}
FOLDERS = [
    ("{batch}/{split}", "{batch}/{split}"),
    ("{batch}/images/{split}", "{batch}/labels/{split}"),
    ("{split}/{batch}/JPEGImages", "{split}/{batch}/Annotations"),
    ("imgs/{split}/{batch}", "boxes/{split}/{batch}"),
]
OTHER_FILES = {
    "README.txt": "Labelled in 3 days",
    "notes.json": '{"info": "x"}',
    "camera.xml": "<settings><gain>2</gain></settings>",
    "sizes.csv": "file,width\n1.png,64",
    "hyp.yaml": "lr: 0.1",
    "runs/detect/val/labels/1.txt": "0 .5 .5 .1 .1 .9",
    "logo.png": Image.new("L", (8, 8)),
    "Thumbs.db": b"\0",
}


@dataclass
class Sample:
    split: str
    picture: str
    labels: str
    x: int  # of its box, and no other's


def label_text(format, samples):
    names = [PurePosixPath(sample.picture).name for sample in samples]
    xs = [sample.x for sample in samples]
    if format == "coco":
        return {
            "images": [{"id": x, "file_name": name} for x, name in zip(xs, names, strict=True)],
            "annotations": [{"image_id": x, "category_id": 0, "bbox": [x, 8, 8, 8]} for x in xs],
            "categories": [{"id": 0, "name": "0"}],
        }
    if format == "csv":
        rows = (f"{name},0,{x},8,{x + 8},16" for x, name in zip(xs, names, strict=True))
        return "\n".join(["file,class,x1,y1,x2,y2", *rows])
    (x,) = xs
    box = f"<xmin>{x}</xmin><ymin>8</ymin><xmax>{x + 8}</xmax><ymax>16</ymax>"
    return {
        "yolo": f"0 {(x + 4) / SIDE} {12 / SIDE} {8 / SIDE} {8 / SIDE}",
        "voc": f"<annotation><object><name>0</name><bndbox>{box}</bndbox></object></annotation>",
        "labelme": {"shapes": [{"label": "0", "points": [[x, 8], [x + 8, 16]]}]},
    }[format]


def add(root, format, pictures, labels, split, stems, samples):
    """A batch of labelled pictures."""
    is_table, new = format in ("coco", "csv"), []
    for stem in stems:
        label = PurePosixPath(labels, ("boxes" if is_table else stem) + FORMATS[format])
        picture = PurePosixPath(pictures, f"{stem}.png")
        new.append(Sample(split, str(picture), str(label), len(samples) + len(new) + 1))
        write(root / picture, Image.new("L", (SIDE, SIDE), 5 * new[-1].x))
    for group in [new] if is_table else [[sample] for sample in new]:
        write(root / group[0].labels, label_text(format, group))
    samples += new


def generate(root, format, chance):
    samples, (pictures, labels) = [], chance.choice(FOLDERS)
    has_lists, reuses_names = chance.random() < 0.3, chance.random() < 0.5
    batches = chance.choice([["."], ["may", "june"], ["cam1", "cam2"]])
    for split, names in SPLIT_NAMES.items():
        name = chance.choice(names)
        for batch in batches:
            place = {"batch": batch, "split": f"part{len(split)}" if has_lists else name}
            start = 0 if reuses_names else len(samples)
            stems = [chance.choice(["{}", "frame.{}", "é {}"]).format(start + n) for n in range(3)]
            add(
                root,
                format,
                pictures.format(**place),
                labels.format(**place),
                split,
                stems,
                samples,
            )
        if has_lists:
            prefix = chance.choice(["", "./", "/home/x/data/", "C:\\data\\"])
            listed = [prefix + sample.picture for sample in samples if sample.split == split]
            write(root / f"{name}.txt", "\n".join(listed))
    for name in chance.sample(sorted(OTHER_FILES), 3):
        folder = (
            "."
            if name.startswith("runs")
            else chance.choice([".", "misc", samples[0].labels + "/.."])
        )
        write(root / os.path.normpath(f"{folder}/{name}"), OTHER_FILES[name])
    return samples


def disturb(root, format, samples, chance):
    """One change, after which the run may stop. Gives the names that would then be to blame."""
    victim, change = chance.choice(samples), chance.randrange(6)
    if change < 2:  # labelled pictures in a new folder
        other = format if change else chance.choice([one for one in FORMATS if one != format])
        add(root, other, "extra", "extra", None if change else "own", ["x1", "x2"], samples)
        return ["extra/"]
    if change < 4:  # a picture leaves its labels
        path = PurePosixPath(victim.picture)
        target = f"elsewhere/{path.name}" if change == 2 else str(path.with_stem("renamed"))
        os.renames(root / path, root / target)
        victim.picture = target
    elif change == 4:  # labels leave their pictures
        old, new = victim.labels, f"loose/{PurePosixPath(victim.labels).name}"
        os.renames(root / old, root / new)
        for sample in samples:
            sample.labels = new if sample.labels == old else sample.labels
        return ["loose/"]
    elif format != "csv":  # what is left of a table can be a whole one
        os.truncate(root / victim.labels, 9)
    return [victim.labels, victim.picture]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_labelled_picture_is_in_its_own_split_or_named(format, seed, tmp_path, extracted):
    chance = random.Random(f"{format}{seed}")
    samples = generate(tmp_path, format, chance)
    to_blame = disturb(tmp_path, format, samples, chance) if seed % 4 else []
    try:
        result = extracted(tmp_path)
    except UserError as error:
        assert any(name in str(error) for name in to_blame), error
        return
    assert_adds_up(result.summary, tmp_path)
    found = {
        name: (split, manifest.truth.in_image(index).boxes[:, 0].round().tolist())
        for split, manifest in (("train", result.train), ("val", result.val))
        for index, name in enumerate(manifest.source_names)
    }
    assert len(found) == len(result.train.files) + len(result.val.files)
    named = {name for entry in result.summary.files if not entry.used for name in entry.files}
    for sample in samples:
        if sample.split == "test":
            assert sample.picture in named and sample.picture not in found
        elif sample.split == "own":  # another format makes a part, which is split by itself
            assert found.pop(sample.picture)[1] == [sample.x]
        else:
            assert found.pop(sample.picture) == (sample.split, [sample.x])
    assert found == {}

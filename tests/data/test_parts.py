"""Datasets of several parts, and classes that are merged."""

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.datasets import (
    assert_adds_up,
    assert_boxes_on_objects,
    coco,
    labelme,
    table,
    voc,
    with_owls,
    write,
    yolo,
)
from yolo.errors import UserError

FLAT = {"": [f"n{number}" for number in range(12)]}
LATER = {"train": "uvw", "val": "xy"}
FORMATS = {
    "coco": lambda root, splits: coco(root, splits=splits, at="{}_labels.json"),
    "yolo": lambda root, splits: yolo(root, "names: [cat, dog]", splits),
    "voc": lambda root, splits: voc(root, splits=splits, sets="" not in splits),
    "labelme": lambda root, splits: labelme(root, splits=splits),
    "csv": lambda root, splits: table(root, splits=splits, at="{}_labels.csv"),
}


def of_parts(root, *names):
    write(root / "yolo-dvc.yaml", f"parts: [{', '.join(names)}]")
    return root


def unlabelled(manifest):
    """By picture, the names of its unlabelled classes."""
    classes = np.array(manifest.classes)
    return {
        name: classes[row].tolist()
        for name, row in zip(manifest.source_names, manifest.unlabelled, strict=True)
    }


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("old", "new"), [(FLAT, LATER), (LATER, FLAT)])
def test_a_new_part_moves_no_picture_and_its_class_is_unlabelled_in_the_others(
    format, old, new, extracted, tmp_path
):
    before = extracted(FORMATS[format](tmp_path / "old", old))
    with_owls(tmp_path / "new", new)
    after = extracted(of_parts(tmp_path, "old", "new"))
    assert after.train.classes == ["cat", "dog", "owl"]
    assert_adds_up(after.summary, tmp_path)
    for alone, joined in ((before.train, after.train), (before.val, after.val)):
        found = unlabelled(joined)
        assert [n for n in found if found[n] == ["owl"]] == [f"old/{n}" for n in alone.source_names]
        assert {n.split("/")[0] for n in found if not found[n]} == {"new"}
        assert np.bincount(joined.truth.labels)[:2].tolist() == [len(found)] * 2
    assert_boxes_on_objects(extracted(tmp_path, classes=["cat", "dog"]).train)


@pytest.mark.parametrize("place", [".", "march"])
def test_a_folder_in_another_format_is_a_part_without_being_listed(place, extracted, tmp_path):
    FORMATS["labelme"](tmp_path / place, FLAT)
    before = extracted(tmp_path)
    with_owls(tmp_path / "april", LATER)
    after = extracted(tmp_path)
    assert_adds_up(after.summary, tmp_path)
    assert unlabelled(after.val) == {name: ["owl"] for name in before.val.source_names} | {
        f"april/images/val/{stem}.png": [] for stem in "xy"
    }


def test_each_label_file_speaks_only_for_the_classes_that_it_lists(extracted, tmp_path):
    write(yolo(tmp_path / "march", config="") / "classes.txt", "cat\ndog")
    with_owls(tmp_path / "april", LATER)
    result = extracted(tmp_path)
    assert list(unlabelled(result.val).values()) == [["owl"], ["owl"], [], []]
    assert "owl, 3 of 6 in train; owl, 2 of 4 in val" in str(result.summary)
    assert len(COCO(result.output / "val/instances_val.json").getAnnIds()) == 10

    only_owls = extracted(tmp_path, classes=["owl"])
    assert list(unlabelled(only_owls.val).values()) == [[], []]
    assert "its class list has none of data.classes" in str(only_owls.summary)


@pytest.mark.parametrize("format", ["coco", "voc"])
def test_a_part_can_vouch_that_a_class_is_absent(format, extracted, tmp_path):
    write(FORMATS[format](tmp_path / "old", FLAT) / "yolo-dvc.yaml", "absent: Owl")
    with_owls(tmp_path / "new", LATER)
    assert not extracted(of_parts(tmp_path, "old", "new")).train.unlabelled.any()


def test_a_later_part_may_be_only_a_val_or_one_picture(extracted, tmp_path):
    coco(tmp_path / "a")
    voc(tmp_path / "b", splits={"val": "x"})
    yolo(tmp_path / "c", "names: [cat, dog]", {"": "y"})
    result = extracted(of_parts(tmp_path, "a", "b", "c"))
    assert result.val.source_names == ["a/val/d.png", "a/val/e.png", "b/JPEGImages/x.png"]
    assert result.train.source_names[-1] == "c/images/y.png"


def test_a_picture_in_two_parts_keeps_its_split_and_takes_the_new_labels(extracted, tmp_path):
    coco(tmp_path / "old")
    new = yolo(tmp_path / "new", "names: [dog, owl]", {"train": "dx", "val": "ay"})
    for labels in new.glob("labels/*/*"):
        write(labels, "0 .5 .5 .25 .5\n1 .9 .1 .1 .1\n")
    result = extracted(of_parts(tmp_path, "old", "new"), image_size=160)
    assert result.val.source_names == [
        *("new/images/train/d.png", "old/val/e.png", "new/images/val/y.png")
    ]
    assert list(unlabelled(result.val).values()) == [[], ["owl"], ["cat"]]
    boxes = result.val.truth.in_image(0)
    assert dict(zip(boxes.labels.tolist(), boxes.boxes.round().tolist(), strict=True)) == {
        0: [10, 10, 50, 40],
        1: [60, 20, 100, 60],
        2: [136, 4, 152, 12],
    }
    assert len(result.train.files) == 4 and not result.summary.in_train_and_val
    assert_adds_up(result.summary, tmp_path)

    (tmp_path / "yolo-dvc.yaml").unlink()
    with pytest.raises(UserError, match=r"same picture with different labels.*the oldest first"):
        extracted(tmp_path)


def test_one_dataset_exported_in_two_formats_is_read_once(extracted, tmp_path, clean):
    coco(tmp_path / "as coco")
    yolo(tmp_path / "as yolo")
    assert extracted(tmp_path).train.source_hashes == clean.train.source_hashes


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"yolo-dvc.yaml": "parts: [a]"}, "b: in no part of the dataset"),
        ({"yolo-dvc.yaml": "parts: [a, b, ../a]"}, r"no folder \.\./a inside"),
        ({"yolo-dvc.yaml": "parts: [a, b, a/train]"}, "a and a/train overlap"),
        ({"yolo-dvc.yaml": "parts: [a, b]\nformat: coco"}, "format: has no effect beside `parts`"),
        ({"yolo-dvc.yaml": "parts: [a, b]\nignore: '*.png'"}, "ignore: has no effect on a/train/a"),
        ({"a/yolo-dvc.yaml": "names: [x, y]"}, "names: is only for YOLO labels.*data.merge"),
        ({"a/yolo-dvc.yaml": "rows: boxes"}, "rows: is only for YOLO labels"),
        ({"a/train/yolo-dvc.yaml": "ignore: x"}, "a: train/yolo-dvc.yaml: has no effect there"),
        ({"b/labels/val/x.txt": "0 1 2"}, "b: labels/val/x.txt"),
        ({"b/data.yaml": "nc: 2"}, "b/labels/train/u.txt: no file names its classes"),
    ],
)
def test_what_would_be_passed_over_is_refused(files, message, extracted, tmp_path):
    coco(tmp_path / "a")
    yolo(tmp_path / "b", splits=LATER)
    of_parts(tmp_path, "a", "b")
    for name, content in files.items():
        write(tmp_path / name, content)
    with pytest.raises(UserError, match=message):
        extracted(tmp_path)


@pytest.mark.parametrize(
    ("classes", "merge", "names", "labels"),
    [
        ([], {"pet": ["Cat", "dog"]}, ["owl", "pet"], [1, 1, 0]),
        (["cat", "owl", "dog"], {"pet": ["cat", "dog"]}, ["pet", "owl"], [0, 0, 1]),
        (["cat"], {"cat": "dog"}, ["cat"], [0, 0]),
        (["dog", "cat"], {"dog": "cat", "cat": "dog"}, ["dog", "cat"], [0, 1]),
        (["=1+1"], {"=1+1": "owl"}, ["=1+1"], [0]),
    ],
)
def test_classes_are_merged_and_renamed(classes, merge, names, labels, extracted, tmp_path):
    train = extracted(with_owls(tmp_path), classes=classes, merge=merge).train
    assert (train.classes, train.truth.in_image(0).labels.tolist()) == (names, labels)
    assert train.merged_from == {k: v if isinstance(v, list) else [v] for k, v in merge.items()}


def test_one_member_labels_a_merged_class(extracted, tmp_path):
    coco(tmp_path / "old")
    with_owls(tmp_path / "new", LATER)
    train = extracted(of_parts(tmp_path, "old", "new"), merge={"hunter": ["owl", "cat"]}).train
    assert train.classes == ["hunter", "dog"] and not train.unlabelled.any()


@pytest.mark.parametrize(
    ("classes", "merge", "message"),
    [
        ([], {"pet": ["cat", "dgo"]}, "data.merge.pet: the dataset has no dgo.*Dog, cat, owl"),
        ([], {"pet": "cat", "hunter": "Cat"}, "Cat is in both pet and hunter"),
        ([], {"pet": "cat", "Pet": "dog"}, "names a class twice"),
        (["owl"], {"pet": "cat"}, "data.merge.pet: has no effect.*not in data.classes"),
    ],
)
def test_a_merge_that_cannot_hold_is_refused(classes, merge, message, extracted, tmp_path):
    with pytest.raises(UserError, match=message):
        extracted(with_owls(tmp_path), classes=classes, merge=merge)


def test_a_picture_is_known_by_its_content_wherever_it_lies(extracted, tmp_path, clean):
    coco(tmp_path / "b")
    moved = extracted(of_parts(tmp_path, "b"), image_size=128).val
    assert moved.source_hashes == clean.val.source_hashes and len(set(moved.source_hashes)) == 2

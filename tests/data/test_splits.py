import pytest

from tests.datasets import SPLITS, coco, picture, voc, write, yolo
from yolo.errors import UserError

STEMS = [f"frame{number}" for number in range(60)]


def one_split(make, root, stems):
    if make is voc:
        return voc(root, splits={"all": stems}, sets=False)
    return make(root, splits={"default" if make is coco else "train": stems})


@pytest.mark.parametrize("make", [coco, yolo, voc])
def test_one_split_is_divided_and_images_keep_their_side(make, tmp_path, extracted):
    before = extracted(one_split(make, tmp_path / "before", STEMS[20:]))
    after = extracted(one_split(make, tmp_path / "after", STEMS))
    assert set(before.train.source_names) < set(after.train.source_names)
    assert set(before.val.source_names) < set(after.val.source_names)
    assert not set(after.train.source_names) & set(after.val.source_names)
    assert 4 <= len(after.val.files) <= 22
    assert extracted(tmp_path / "after", split_seed=1).val.source_names != after.val.source_names


def test_augmented_copies_stay_on_one_side(tmp_path, extracted):
    stems = [f"{stem}_jpg.rf.{copy}" for stem in STEMS[:20] for copy in ("0a1b", "ffe2")]
    result = extracted(one_split(coco, tmp_path, stems))
    train, val = ({n.split(".rf.")[0] for n in m.source_names} for m in (result.train, result.val))
    assert val and not train & val


@pytest.mark.parametrize("fraction", [0.001, 0.999])
def test_a_few_images_leave_one_on_each_side(fraction, tmp_path, extracted):
    result = extracted(one_split(coco, tmp_path, STEMS[:3]), val_fraction=fraction)
    assert len(result.val.files) == (1 if fraction < 0.5 else 2)


def test_one_image_cannot_be_divided(tmp_path, extracted):
    with pytest.raises(UserError, match="too few"):
        extracted(one_split(coco, tmp_path, ["a"]))


@pytest.mark.parametrize("make", [coco, yolo, voc])
@pytest.mark.parametrize("splits", [SPLITS, {"train": STEMS[:20]}])
def test_scoring_test_leaves_the_training_data_as_it_was(make, splits, tmp_path, extracted):
    make(tmp_path, splits={**splits, "test": ["held"]})
    usual, final = extracted(tmp_path), extracted(tmp_path, val_split="test")
    assert usual.files("train") == final.files("train")
    assert not any("held" in name for name in usual.train.source_names + usual.val.source_names)
    assert [name.split("/")[-1] for name in final.val.source_names] == ["held.png"]


def test_an_image_listed_in_test_is_not_trained_on(tmp_path, extracted):
    result = extracted(voc(tmp_path, splits={**SPLITS, "test": ["a"]}))
    assert result.train.source_names == ["JPEGImages/b.png", "JPEGImages/c.png"]
    assert "test images taken out of train: 1" in str(result.summary)


def test_a_test_split_alone_is_not_trained_on(tmp_path, extracted):
    with pytest.raises(UserError, match="no split to train on; it has: test"):
        extracted(coco(tmp_path, splits={"test": STEMS[:20]}))


def test_an_absent_split_lists_those_present(tmp_path, extracted):
    with pytest.raises(UserError, match="no split test; there are train, val"):
        extracted(coco(tmp_path), val_split="test")


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_the_same_picture_in_train_and_val_is_reported(format, tmp_path, extracted, clean):
    coco(tmp_path)
    picture("b").save(write(tmp_path / "val/e.png", b""), format, quality=95, subsampling=0)
    assert "train/b.png = val/e.png" in str(extracted(tmp_path).summary)
    assert clean.summary.in_train_and_val == []

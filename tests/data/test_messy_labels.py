import json
import unicodedata

import numpy as np
import pytest

from tests.datasets import SPLITS, assert_same, coco, picture, write
from yolo.errors import UserError


def each(part, change):
    return lambda content, split: [change(row) for row in content[part]]


def first_in_train(part, **values):
    return lambda content, split: split == "train" and content[part][0].update(values)


def bare(content, split):
    del content["info"], content["licenses"]
    for row in content["annotations"]:
        del row["area"], row["iscrowd"], row["id"]


def numbers_as_strings(content, split):
    for row in content["annotations"]:
        row.update(
            {key: str(value) for key, value in row.items()}, bbox=list(map(str, row["bbox"]))
        )
    for row in content["images"]:
        row.update(width="160", height="80.0")


def shifted_categories(by):
    def edit(content, split):
        for rows, key in ((content["categories"], "id"), (content["annotations"], "category_id")):
            for row in rows:
                row[key] += by[split]

    return edit


def parent_category(name):
    return lambda content, split: content["categories"].insert(0, {"id": 0, "name": name})


def polygon_only(row):
    x, y, width, height = row.pop("bbox")
    row["segmentation"] = [[x, y, x + width, y, x, y + height]]


HARMLESS = {
    "no info, licenses, area, iscrowd or id": bare,
    "area 0": each("annotations", lambda row: row.update(area=0)),
    "ids from 0": each("annotations", lambda row: row.update(id=row["id"] - 3)),
    "iscrowd as a float": each("annotations", lambda row: row.update(iscrowd=0.0)),
    "iscrowd as a bool": each("annotations", lambda row: row.update(iscrowd=False)),
    "control characters": each("categories", lambda row: row.update(name=row["name"] + "\0")),
    "repeated ids": each("annotations", lambda row: row.update(id=1)),
    "string ids": each("annotations", lambda row: row.update(id=f"x{row['id']}")),
    "numbers as strings": numbers_as_strings,
    "category 0 is a class": shifted_categories({"train": -1, "val": -1}),
    "category ids differ between splits": shifted_categories({"train": 0, "val": 1}),
    "parent category": parent_category("animals"),
    "parent category named as a class": parent_category("cat"),
    "no image sizes": each("images", lambda row: row.update(width=None, height=None)),
    "images in another order": lambda content, split: content["images"].reverse(),
    "backslashes": each("images", lambda row: row.update(file_name=f"old\\{row['file_name']}")),
    "windows path": each("images", lambda row: row.update(file_name=f"C:\\x\\{row['file_name']}")),
    "absolute path": each("images", lambda row: row.update(file_name=f"/mnt/{row['file_name']}")),
    "upper case": each("images", lambda row: row.update(file_name=row["file_name"].upper())),
    "polygon without bbox": each("annotations", polygon_only),
}


@pytest.mark.parametrize("mess", HARMLESS)
def test_same_bytes_as_the_clean_file(mess, tmp_path, extracted, clean):
    assert extracted(coco(tmp_path, HARMLESS[mess])).files() == clean.files()


def test_class_names_join_across_accents_case_and_spaces(tmp_path, extracted):
    def edit(content, split):
        odd = unicodedata.normalize("NFD", " CAFÉ  Noir\u00a0")
        content["categories"][0]["name"] = "café noir" if split == "train" else odd

    result = extracted(coco(tmp_path, edit), classes=["dog", "Café Noir"])
    assert result.val.classes == ["dog", "Café Noir"]
    assert result.val.truth.labels.tolist() == [1, 0, 1, 0]


def test_a_stale_path_with_two_candidates_names_both(tmp_path, extracted):
    coco(tmp_path, first_in_train("images", file_name="/home/x/a.png"))
    write(tmp_path / "val/a.png", picture("other"))
    with pytest.raises(UserError, match=r"train/a\.png, val/a\.png"):
        extracted(tmp_path)


def test_a_missing_image_is_not_replaced_by_another_entrys(tmp_path, extracted):
    coco(tmp_path, splits={"train": ["one/frame", "two/frame", "c"], "val": ["d"]})
    (tmp_path / "train/two/frame.png").unlink()
    with pytest.raises(UserError, match=r"one/frame\.png: several entries.*two/frame\.png"):
        extracted(tmp_path)
    skipping = extracted(tmp_path, skip_bad_images=True).train
    assert list(skipping.folder.glob("*.jpg")) == skipping.paths
    assert skipping.source_names == ["train/c.png"]


def test_a_missing_image_is_not_replaced_by_its_namesake_in_another_split(tmp_path, extracted):
    (coco(tmp_path, splits={"train": ["a", "b"], "val": ["a"]}) / "train/a.png").unlink()
    with pytest.raises(UserError, match=r"a\.png: missing"):
        extracted(tmp_path)


@pytest.mark.parametrize(
    ("bbox", "repair", "expected"),
    [
        ([50, 40, -40, -30], "corners_swapped", [4, 4, 20, 16]),
        ([-10, 10, 60, 90], "boxes_clipped", [0, 4, 20, 32]),
        ([10, 10, 0, 30], "empty_boxes_dropped", [36, 12, 60, 28]),
        ([500, 10, 20, 30], "empty_boxes_dropped", [36, 12, 60, 28]),
    ],
)
def test_box_repairs_are_made_counted_and_printed(bbox, repair, expected, tmp_path, extracted):
    result = extracted(coco(tmp_path, first_in_train("annotations", bbox=bbox)))
    np.testing.assert_allclose(result.train.truth.boxes[0], expected)
    assert json.loads(result.summary.to_json())["splits"][0]["classes"][0]["repairs"] == {repair: 1}
    assert f"{repair.replace('_', ' ')}: 1" in str(result.summary)


def test_all_crowds_is_an_error_until_a_param_says_they_are_objects(tmp_path, extracted, clean):
    coco(tmp_path, each("annotations", lambda row: row.update(iscrowd=1)))
    with pytest.raises(UserError, match="iscrowd: 1"):
        extracted(tmp_path)
    assert_same(extracted(tmp_path, crowds_are_objects=True), clean)


def test_a_crowd_stays_below_the_cutoff_but_selects_no_image(tmp_path, extracted):
    def edit(content, split):
        for row in content["annotations"][:3]:
            row.update(iscrowd=1, area=5)

    train = extracted(coco(tmp_path, edit), min_area=100, backgrounds=0).train
    assert train.source_names == ["train/b.png", "train/c.png"]
    assert train.truth.crowds.tolist() == [True, False, False, False]


def test_images_without_annotations_are_counted_and_can_be_negatives(tmp_path, extracted):
    coco(tmp_path, lambda content, split: content.update(annotations=content["annotations"][2:]))
    left_out, kept = extracted(tmp_path, backgrounds=0), extracted(tmp_path)
    assert left_out.summary.splits[0].images_without_annotations == 1
    assert (len(left_out.train.files), len(kept.train.files)) == (2, 3)
    assert len(kept.train.truth.in_image(0)) == 0


def test_the_cutoff_is_strict_and_uses_the_given_area(tmp_path, extracted):
    result = extracted(coco(tmp_path, first_in_train("annotations", area=700)), min_area=700)
    cat = result.summary.splits[0].classes[0]
    assert (cat.kept, cat.under_cutoff) == (2, 1)


def test_an_absent_class_lists_those_present(tmp_path, extracted):
    with pytest.raises(UserError, match=r"no bus\. Its classes are: cat, dog\."):
        extracted(coco(tmp_path, parent_category("bus")), classes=["cat", "bus"])


def test_a_class_without_training_boxes_gives_its_areas(tmp_path, extracted):
    with pytest.raises(UserError, match="cat: 3 boxes, areas from 1200 to 1200"):
        extracted(coco(tmp_path), min_area=2000)


def test_an_empty_val_gives_its_areas(tmp_path, extracted):
    def edit(content, split):
        for row in content["annotations"] * (split == "val"):
            row["area"] = 7

    with pytest.raises(UserError, match=r"(?s)val box.*dog: 2 boxes, areas from 7 to 7"):
        extracted(coco(tmp_path, edit), min_area=100)


@pytest.mark.parametrize(
    ("lacking", "classes", "note"),
    [
        ("val", ["cat", "dog"], "left out of the mean AP: dog"),
        ("train", ["cat"], "Not annotated in train, so left out: dog"),
    ],
)
def test_a_class_that_one_split_lacks_is_said(lacking, classes, note, tmp_path, extracted):
    def edit(content, split):
        content["annotations"] = content["annotations"][:: 2 if split == lacking else 1]

    result = extracted(coco(tmp_path, edit))
    assert result.train.classes == classes
    assert note in str(result.summary)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (first_in_train("annotations", category_id=9), "category_id 9"),
        (first_in_train("annotations", bbox=[1, 2, 3]), "a.png has no bbox"),
        (first_in_train("annotations", bbox="wide"), r"annotations\[0\].bbox"),
        (first_in_train("images", id=2), "a.png and b.png both have the id 2"),
    ],
)
def test_labels_that_cannot_be_repaired_are_named(edit, message, tmp_path, extracted):
    with pytest.raises(UserError, match=message):
        extracted(coco(tmp_path, edit))


def test_names_write_nothing_outside_and_inputs_stay_as_they_were(tmp_path, extracted):
    def edit(content, split):
        content["categories"][0]["name"] = "../../a/b"
        content["images"][0]["file_name"] = f"../../../{SPLITS[split][0]}.png"

    coco(tmp_path / "deep" / "set", edit)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    result = extracted(tmp_path / "deep" / "set")
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    assert result.train.files == ["000001.jpg", "000002.jpg", "000003.jpg"]

import os
import shutil

import pytest

from tests.datasets import SPLITS, assert_same, coco, voc, voc_xml, write, yolo, yolo_rows
from yolo.errors import UserError

ROBOFLOW = {"train": SPLITS["train"], "valid": SPLITS["val"]}
BESIDE = {"images": "{}/images", "labels": "{}/labels"}


def yolo_with_lists(root):
    for split, stems in SPLITS.items():
        write(root / f"{split}.txt", "".join(f"/old/images/{split}/{s}.png\n" for s in stems))
    return yolo(root, "train: train.txt\nval: val.txt\nnames: [cat, dog]")


def yolo_with_names_file(root):
    write(root / "obj.names", "cat\ndog\n")
    return yolo(root, "", images="obj_{}_data", labels="obj_{}_data")


def voc_with_trainval(root):
    (voc(root) / "ImageSets/Main/train.txt").unlink()
    write(root / "ImageSets/Main/trainval.txt", "\n".join("abcde"))
    return root


def written_coco(root):
    coco(root, splits={"x": SPLITS["train"], "y": SPLITS["val"]}, at="{}.data", images="photos")
    parts = "train: {annotations: x.data, images: photos}, valid: [{annotations: y.data}]"
    write(root / "yolo-dvc.yaml", f"format: coco\nsplits: {{{parts}}}")
    return root


def written_yolo(root):
    yolo(root, "", images="pics/{}", labels="boxes/{}")
    parts = "".join(f"  {s}: {{images: pics/{s}, annotations: boxes/{s}}}\n" for s in SPLITS)
    write(root / "yolo-dvc.yaml", f"format: yolo\nnames: [cat, dog]\nsplits:\n{parts}")
    return root


def written_voc(root):
    voc(root, images="p", labels="x", sets=False)
    for split, stems in SPLITS.items():
        write(root / f"{split}.lst", "\n".join(stems))
    parts = "".join(f"  {s}: {{images: p, annotations: x, list: {s}.lst}}\n" for s in SPLITS)
    write(root / "yolo-dvc.yaml", f"format: voc\nsplits:\n{parts}")
    return root


LAYOUTS = {
    "coco 2017": lambda r: coco(r, at="annotations/instances_{}2017.json", images="{}2017"),
    "coco with other folder names": lambda r: coco(r, images="{}2014"),
    "coco one level down": lambda r: coco(r / "export").parent,
    "coco with plain names": lambda r: coco(r, at="{}.json", images="images"),
    "cvat": lambda r: coco(
        r, splits={"Train": list("abc"), "Validation": list("de")}, images="images/{}"
    ),
    "label studio": lambda r: coco(r, at="{}/result.json", images="{}/images", prefix="images/"),
    "label studio uploads": lambda r: coco(
        r, at="{}/result.json", images="{}/images", prefix="../../label-studio/media/upload/1/"
    ),
    "fiftyone": lambda r: coco(r, at="{}/labels.json", images="{}/data"),
    "roboflow coco": lambda r: coco(r, splits=ROBOFLOW, at="{}/_annotations.coco.json"),
    "yolo": yolo,
    "yolo names as map": lambda r: yolo(
        r,
        "path: ../x\ntrain: images/train\nval: images/val\ntest:\nnames:\n 1: dog\n 0: cat",
    ),
    "yolo stale paths": lambda r: yolo(
        r,
        "train: /Users/x/set/train/images\nval: C:\\set\\valid\\images\n"
        "test: ../test/images\nnames: [cat, dog]",
        ROBOFLOW,
        **BESIDE,
    ),
    "yolo without paths": lambda r: yolo(r, "names: [cat, dog]", **BESIDE),
    "yolo lists": yolo_with_lists,
    "yolo names file": yolo_with_names_file,
    "yolo with only val named": lambda r: yolo(
        r, "names: [cat, dog]", {"main": SPLITS["train"], "val": SPLITS["val"]}, **BESIDE
    ),
    "voc": voc,
    "voc with trainval and val": voc_with_trainval,
    "voc devkit": lambda r: voc(r / "VOCdevkit" / "VOC2007").parents[1],
    "roboflow voc": lambda r: voc(r, splits=ROBOFLOW, images="{}", labels="{}", sets=False),
    "written coco": written_coco,
    "written yolo": written_yolo,
    "written voc": written_voc,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_extraction(layout, tmp_path, extracted, clean):
    assert_same(extracted(LAYOUTS[layout](tmp_path)), clean)


SAVINGS = {
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines and trailing spaces": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    "layout", ["fiftyone", "yolo lists", "yolo names file", "voc", "written voc"]
)
def test_text_files_as_editors_save_them(layout, saving, tmp_path, extracted, clean):
    root = LAYOUTS[layout](tmp_path)
    for path in root.rglob("*.*"):
        if path.suffix != ".png":
            path.write_bytes(SAVINGS[saving](path.read_text()))
    assert_same(extracted(root), clean)


@pytest.mark.parametrize("make", [coco, yolo, voc])
def test_files_left_by_other_programs_are_ignored(make, tmp_path, extracted, clean):
    make(tmp_path)
    for path in list(tmp_path.rglob("*.*")):
        write(path.with_name(f"._{path.name}"), b"\0\5\26\7")
        write(path.parent / ".ipynb_checkpoints" / path.name, path.read_bytes())
        write(tmp_path / "__MACOSX" / path.relative_to(tmp_path), b"\0")
    write(tmp_path / "README.txt", "About this export")
    write(tmp_path / "notes.json", {"categories": []})
    assert_same(extracted(tmp_path), clean)


@pytest.mark.parametrize("make", [coco, yolo, voc])
def test_splits_may_reuse_file_names(make, tmp_path, extracted):
    where = {"images": "{}/JPEGImages", "labels": "{}/Annotations", "sets": False}
    make(tmp_path, splits={"train": ["1", "2"], "val": ["1"]}, **(where if make is voc else {}))
    result = extracted(tmp_path)
    assert all("train" in name for name in result.train.source_names)
    assert all("val" in name for name in result.val.source_names)


def test_an_unrecognised_folder_says_what_was_looked_for(tmp_path, extracted):
    write(tmp_path / "labels.csv", "a,b")
    with pytest.raises(UserError, match=r"(?s)COCO.*YOLO.*VOC.*yolo-dvc\.yaml.*splits:"):
        extracted(tmp_path)


def test_two_files_for_one_split_are_not_guessed_between(tmp_path, extracted):
    labels = coco(tmp_path) / "annotations"
    shutil.copy(labels / "instances_train.json", labels / "instances_train_old.json")
    with pytest.raises(UserError, match=r"instances_train.json, .*_old.json.*yolo-dvc\.yaml"):
        extracted(tmp_path)


def test_a_file_of_the_dataset_is_no_source(tmp_path, extracted):
    with pytest.raises(UserError, match="name its whole folder"):
        extracted(yolo(tmp_path) / "data.yaml")


def test_a_layout_file_cannot_point_outside(tmp_path, extracted):
    coco(tmp_path / "other")
    part = "{annotations: ../other/annotations/instances_train.json}"
    write(tmp_path / "set" / "yolo-dvc.yaml", f"format: coco\nsplits: {{train: {part}}}")
    with pytest.raises(UserError, match=r"splits\.train\.annotations: no file"):
        extracted(tmp_path / "set")


def test_a_linked_folder_is_refused_because_dvc_would_not_watch_it(tmp_path, extracted):
    (coco(tmp_path / "set") / "val").rename(tmp_path / "elsewhere")
    (tmp_path / "set" / "val").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="links to a folder"):
        extracted(tmp_path / "set")


def test_yolo_polygons_confidences_and_tabs(tmp_path, extracted, clean):
    polygon = "0 0.0625 0.125 0.3125 0.25 0.2 0.5 0.1 0.3"
    dog = yolo_rows().splitlines()[1].replace(" ", "\t").replace("1", "1.0", 1)
    write(yolo(tmp_path) / "labels/train/a.txt", f"{polygon}\n\n{dog} 0.93\n")
    assert_same(extracted(tmp_path), clean)


def test_yolo_image_without_label_file_has_no_objects(tmp_path, extracted):
    (yolo(tmp_path) / "labels/train/a.txt").unlink()
    write(tmp_path / "labels/train/b.txt", "")
    counts = extracted(tmp_path).summary.splits[0]
    assert (counts.images_kept, counts.images_without_annotations) == (2, 2)


def test_yolo_label_without_image_is_a_missing_image(tmp_path, extracted):
    (yolo(tmp_path) / "images/train/a.png").unlink()
    with pytest.raises(UserError, match="images/train/a: missing"):
        extracted(tmp_path)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7 .5 .5 .1 .1", "class 7 has no name"),
        ("0 0,5 0,5 0,1 0,1", "expected numbers"),
        ("0 80 40 20 20", "coordinates should be fractions"),
        ("0 nan .5 .1 .1", "coordinates should be fractions"),
        ("0 .5 .5 .1", "3 numbers"),
    ],
)
def test_a_bad_yolo_row_is_named(row, message, tmp_path, extracted):
    write(yolo(tmp_path) / "labels/val/d.txt", f"\n{row}\n")
    with pytest.raises(UserError, match=f"d.txt, line 2: {message}"):
        extracted(tmp_path)


def test_yolo_val_that_is_the_train_folder_is_held_out_instead(tmp_path, extracted):
    config = "train: images/all\nval: images/all\nnames: [cat, dog]"
    result = extracted(yolo(tmp_path, config, {"all": [f"n{i}" for i in range(20)]}))
    assert len(result.train.files) + len(result.val.files) == 20


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0</x", "0.0</x"),
        ("<difficult>0</difficult>", "<difficult/>"),
        (".png</filename>", "</filename>"),
        ("<filename>", "<filename>C:\\old\\other_"),
        ("<filename>a.png", "<filename>b.png"),
        ("<width>160", "<width>0"),
        ("<name>", "<part><name>paw</name></part><name>\n "),
    ],
)
def test_voc_quirks(old, new, tmp_path, extracted, clean):
    assert_same(extracted(voc(tmp_path, lambda xml: xml.replace(old, new))), clean)


def test_voc_label_is_joined_by_filename_when_the_stems_differ(tmp_path, extracted, clean):
    voc(tmp_path, images="{}", labels="{}", sets=False)
    (tmp_path / "train/a.xml").rename(tmp_path / "train/export_1.xml")
    assert_same(extracted(tmp_path), clean)


@pytest.mark.parametrize("entity", ['"cat"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_never_expanded(entity, tmp_path, extracted):
    xml = f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>" + voc_xml("b.png").replace("cat", "&e;")
    write(voc(tmp_path) / "Annotations/b.xml", xml)
    with pytest.raises(UserError, match=r"b\.xml: declares XML entities"):
        extracted(tmp_path)


@pytest.mark.parametrize(
    ("make", "name", "size"),
    [
        (coco, "annotations/instances_val.json", 2**32 + 1),
        (yolo, "labels/val/d.txt", 2**26 + 1),
        (voc, "Annotations/d.xml", 2**26 + 1),
    ],
)
def test_oversized_annotations_are_refused_unread(make, name, size, tmp_path, extracted):
    os.truncate(make(tmp_path) / name, size)
    with pytest.raises(UserError, match="over the limit"):
        extracted(tmp_path)


@pytest.mark.parametrize(
    ("make", "name"), [(coco, "annotations/instances_val.json"), (voc, "Annotations/d.xml")]
)
def test_a_cut_off_annotation_file_is_named(make, name, tmp_path, extracted):
    os.truncate(make(tmp_path) / name, 70)
    with pytest.raises(UserError, match=name):
        extracted(tmp_path)

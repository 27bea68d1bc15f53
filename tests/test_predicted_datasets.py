"""`predict -f yolo` and `-f coco`, as our own reader and the labelling tools take them."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from tests.videos import moving, write_video
from yolo.core.pictures import read_upright
from yolo.data.folder.read import read_folder

NAMES = ["blank.png", "clip.mp4__000000.jpg", "clip.mp4__000001.jpg", "test__a.jpg", "turned.jpg"]
NAMES += ["val__a.png"]


@pytest.fixture
def predicted(command, learnt, sample, tmp_path):
    picture = Image.open(sample.val.paths[0]).resize((256, 192))
    for folder in ("in/test", "in/val"):
        (tmp_path / folder).mkdir(parents=True)
    picture.save(tmp_path / "in/test/a.JPEG")
    picture.save(tmp_path / "in/val/a.bmp")
    (exif := Image.Exif())[0x0112] = 6
    picture.rotate(90, expand=True).save(tmp_path / "in/turned.jpg", exif=exif)
    Image.new("RGB", (99, 70), "gray").save(tmp_path / "in/blank.png")
    write_video(tmp_path / "in/clip.mp4", moving(np.asarray(picture), 2))

    def run(form):
        assert command("predict", learnt.onnx, "in", "-f", form, "-o", form, "--draw") is None
        records = json.loads((tmp_path / form / "detections.json").read_text())
        order = [0, 1, 2, 4, 3, 5]  # a folder's files come before its subfolders
        return tmp_path / form, {name: records[n] for name, n in zip(NAMES, order, strict=True)}

    return run


@pytest.mark.parametrize("form", ["yolo", "coco"])
def test_our_reader_takes_it_back_unchanged(form, predicted):
    folder, records = predicted(form)
    dataset = read_folder(folder)
    (images,) = dataset.splits.values()
    assert sorted(image.base_name for image in images) == NAMES
    assert (
        dataset.classes == ["cat", "bus", "pizza"] and not dataset.faults and not +dataset.repairs
    )
    assert [name for name, record in records.items() if not record["detections"]] == ["blank.png"]
    for image in images:
        record, path = records[image.base_name], image.find().path
        size = record["width"], record["height"]
        assert Image.open(path).size == read_upright(path).shape[1::-1] == size and image.has_labels
        assert [box.label for box in image.annotations] == [
            d["class"] for d in record["detections"]
        ]
        for box, found in zip(image.annotations, record["detections"], strict=True):
            corners = np.multiply(
                [box.x1, box.y1, box.x2, box.y2], size * 2 if image.fractions else 1
            )
            np.testing.assert_allclose(corners, found["box"], atol=0.021)


def test_the_yolo_layout_is_that_of_label_studio_and_cvat(predicted, tmp_path):
    folder, _ = predicted("yolo")
    assert sorted(path.name for path in (folder / "images").iterdir()) == NAMES
    assert sorted(p.name for p in (folder / "labels").iterdir()) == [n[:-3] + "txt" for n in NAMES]
    description = yaml.safe_load((folder / "data.yaml").read_text())
    assert description["names"] == dict(enumerate((folder / "classes.txt").read_text().split()))
    listed = (folder / description["train"]).read_text().split()
    assert sorted(listed) == [f"images/{name}" for name in NAMES]
    assert (folder / "images/test__a.jpg").read_bytes() == (
        tmp_path / "in/test/a.JPEG"
    ).read_bytes()


def test_pycocotools_reads_the_coco_form(predicted):
    folder, records = predicted("coco")
    coco = COCO(folder / "annotations/instances_default.json")
    for id, image in coco.imgs.items():
        assert (folder / "images/default" / image["file_name"]).is_file()
        names = [coco.cats[box["category_id"]]["name"] for box in coco.imgToAnns[id]]
        assert names == [one["class"] for one in records.pop(image["file_name"])["detections"]]
    assert not records

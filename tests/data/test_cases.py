"""Folders as people really leave them. Each is read as the clean dataset, or refused by name."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask

from tests.datasets import (
    BOXES,
    HEIGHT,
    SPLITS,
    WIDTH,
    assert_adds_up,
    assert_boxes_on_objects,
    assert_same,
    coco,
    instances,
    labelme,
    picture,
    table,
    voc,
    voc_xml,
    write,
    yolo,
    yolo_rows,
)
from yolo.cli.predict.inputs import Source
from yolo.cli.predict.output import Result
from yolo.cli.predict.tables import csv_writer
from yolo.core.pictures import Opened
from yolo.errors import UserError
from yolo.inference.detector import Prediction

NAMES = {"classes.txt": "cat\ndog\n"}
FLAT = {"images": "images", "labels": "labels"}
BESIDE = {"images": "{}", "labels": "{}"}
MANY = [f"n{number}" for number in range(10)]
LISTS = {"train.txt": "a.png\nb.png\nc.png", "val.txt": "d.png\ne.png"}
CAT, DOG = yolo_rows().splitlines()
SWAPPED = f"1{CAT[1:]}\n0{DOG[1:]}\n"


def case(*steps, **options):
    """Each step is a function of the folder, or files by name: None removes, a function edits."""

    def build(root):
        steps[0](root, **options)
        for step in steps[1:]:
            if callable(step):
                step(root)
                continue
            for name, content in step.items():
                if content is not None and not callable(content):
                    write(root / name, content)
                    continue
                paths = sorted(root.glob(name))
                assert paths, name
                for path in paths:
                    write(path, content(path.read_text())) if content else path.unlink()
        return root

    return build


def moved(old, new):
    return lambda root: os.renames(root / old, root / new)


def rows(template):
    """Each YOLO row from its class, its centre and size, and its corners."""
    text = ""
    for id, box in enumerate(BOXES.values()):
        x1, y1, x2, y2 = np.divide(box, (WIDTH, HEIGHT) * 2)
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        values = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "x": x, "y": y}
        text += template.format(id=id, box=f"{x} {y} {x2 - x1} {y2 - y1}", **values) + "\n"
    return {"labels/*/*.txt": lambda _: text}


def annotations(change):
    """`change(row, x, y, width, height)` gives the fields to replace."""
    return lambda content, split: [
        row.update(change(row, *row["bbox"])) for row in content["annotations"]
    ]


def shapes(change):
    def edit(content):
        for shape in content["shapes"]:
            shape.update(change(*np.ravel(shape["points"]).tolist()))

    return edit


def bndbox(change):
    pattern = r"<bndbox><xmin>(\d+)</xmin><ymin>(\d+)</ymin><xmax>(\d+)</xmax><ymax>(\d+).*?box>"
    return lambda xml: re.sub(pattern, lambda found: change(*map(int, found.groups())), xml)


def tags(name, **values):
    return f"<{name}>" + "".join(f"<{k}>{v}</{k}>" for k, v in values.items()) + f"</{name}>"


def on_its_side(x, y, width, height):
    return [x + (width - height) / 2, y + (height - width) / 2, height, width]


def as_mask(row, x, y, width, height):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    pixels[y : y + height, x : x + 3] = pixels[y + 5, x : x + width] = 1
    encoded = mask.encode(pixels)
    return {"bbox": [], "segmentation": encoded | {"counts": encoded["counts"].decode()}}


def in_encoding(encoding, start):
    def save(root):
        for path in root.rglob("*.xml"):
            path.write_bytes(path.read_text().replace("<annotation>", start).encode(encoding))

    return save


def also(make, **options):
    return lambda root: make(root, **options)


def cut(name, size):
    return lambda root: os.truncate(root / name, size)


# These give the same extraction as the clean dataset.
READ = {
    "yolo-with-stray-coco-json": case(yolo, {"annotations/instances_val.json": instances("de")}),
    "darknet-list-files": case(
        yolo,
        {
            "obj.names": "cat\ndog",
            "coco.names": "person\nbicycle",
            "obj.data": "train = data/train.txt\nvalid = data/test.txt\nnames = data/obj.names",
            "train.txt": "data/obj/a.png\ndata/obj/b.png\ndata/obj/c.png",
            "test.txt": "data/obj/d.png\ndata/obj/e.png",
        },
        config="",
        images="obj",
        labels="obj",
    ),
    "voc-imagesets-per-class": case(
        voc,
        {
            "ImageSets/Main/cat_train.txt": "a.png 1\nb.png -1\nc.png 1",
            "ImageSets/Main/cat_val.txt": "d.png 1\ne.png 1",
            "ImageSets/Main/cat_trainval.txt": "a 1\nb -1\nc 1\nd 1\ne 1",
        },
        sets=False,
    ),
    "voc-imagesets-two-columns": case(voc, {"*/Main/*": lambda t: t.replace("\n", "  1\n")}),
    "yolo-validate-folder": case(
        yolo,
        moved("val", "validate"),
        config="train: ../train/images\nval: ../valid/images\nnames: [cat, dog]",
        images="{}/images",
        labels="{}/labels",
    ),
    "coco-cvat-rotation": case(
        coco,
        edit=annotations(
            lambda _, *box: {"bbox": on_its_side(*box), "attributes": {"rotation": 90}}
        ),
    ),
    "yolo-pose-without-kpt-shape": case(yolo, rows("{id} {box} {x} {y} 2 0 0 0")),
    "yolo-classes-blank-line": case(
        yolo,
        {"classes.txt": "cat\n\ndog\nowl\n", "labels/*/*": lambda t: t.replace("\n1", "\n2")},
        config="",
    ),
    "yolo-duplicate-rows": case(yolo, {"labels/*/*": lambda text: text * 2}),
    "yolo-test-split-fault": case(
        yolo, {"images/test/x.png": picture("x"), "labels/test/x.txt": "3 .5 .5 .1 .1"}
    ),
    "coco-empty-bbox": case(
        coco,
        edit=lambda content, _: content["annotations"].append(
            {"image_id": 1, "category_id": 1, "bbox": [], "segmentation": []}
        ),
    ),
    "coco-zero-bbox-with-polygon": case(
        coco,
        edit=annotations(
            lambda _, x, y, w, h: {"bbox": [0] * 4, "segmentation": [[x, y, x + w, y, x, y + h]]}
        ),
    ),
    "coco-nan-area": case(coco, edit=annotations(lambda *_: {"area": np.nan}), at="{}.json"),
    "yolo-roboflow-darknet": case(
        yolo, {f"{s}/_darknet.labels": "cat\ndog" for s in SPLITS}, config="", **BESIDE
    ),
    "yolo-with-idea-xml": case(
        yolo, {**NAMES, "camera.xml": "<settings><gain>2</gain></settings>"}, config=""
    ),
    "labelme-json": labelme,
    "yolo-val-labels-misnamed": case(yolo, moved("labels/val", "labels/valid")),
    "yolo-yaml-lists-images": case(
        yolo,
        config="train: [images/a.png, images/b.png, images/c.png]\n"
        "val: [images/d.png, images/e.png]\nnames: [cat, dog]",
        **FLAT,
    ),
    "voc-polygon": case(
        voc, edit=bndbox(lambda a, b, c, d: tags("polygon", x1=a, y1=b, x2=c, y2=b, x3=c, y3=d))
    ),
    "voc-two-xml-per-image": case(
        voc,
        also(voc, labels="Annotations/dog", edit=lambda x: re.sub(".*cat.*", "", x)),
        labels="Annotations/cat",
        edit=lambda xml: re.sub(".*dog.*", "", xml),
    ),
    # Splits
    "lists beside yolo": case(yolo, NAMES, LISTS, config="", **FLAT),
    "lists beside voc": case(voc, LISTS, sets=False),
    "lists beside labelme": case(labelme, LISTS, **FLAT),
    "lists beside one coco file": case(
        coco, LISTS, splits={"all": "abcde"}, at="labels.json", images="images"
    ),
    "a val list beside a descriptor without one": case(
        yolo, {"valid.txt": "d\ne"}, config="train: images\nnames: [cat, dog]", **FLAT
    ),
    "a val list alone": case(voc, {"ImageSets/Main/train.txt": None}),
    "lists of picture and label": case(
        voc,
        {
            f"{split}_list.txt": "".join(f"./JPEGImages/{s}.png Annotations/{s}.xml\n" for s in ids)
            for split, ids in SPLITS.items()
        },
        sets=False,
    ),
    "imagesets for segmentation alone": case(
        voc, moved("ImageSets/Main", "ImageSets/Segmentation")
    ),
    "imagesets for segmentation too": case(
        voc,
        {"ImageSets/Segmentation/train.txt": "d", "SegmentationClass/d.png": picture("mask")},
    ),
    "splits in json": case(voc, {"splits.json": SPLITS}, sets=False),
    "splits in csv": case(
        yolo,
        {"meta.csv": "image,split\na,train\nb,train\nc,train\nd,val\ne,val"},
        config="names: [cat, dog]",
        **FLAT,
    ),
    "a val folder that the descriptor forgets": case(
        yolo, config="train: images/train\nnames: [cat, dog]"
    ),
    "val inside the descriptor's train": case(
        yolo, config="train: images\nval: images/val\nnames: [cat, dog]"
    ),
    "the test folder as val": case(
        yolo,
        config="train: images/train\nval: images/test\nnames: [cat, dog]",
        splits={"train": "abc", "test": "de"},
    ),
    "trainset and dev": case(voc, splits={"TrainSet": "abc", "dev": "de"}, sets=False, **BESIDE),
    "one coco file over split folders": case(
        coco,
        moved("train/d.png", "valid/d.png"),
        moved("train/e.png", "valid/e.png"),
        splits={"train": "abcde"},
        at="labels.json",
    ),
    "coco trainval and val": case(coco, splits={"trainval": "abcde", "val": "de"}, images="images"),
    "the coco file that was divided": case(coco, {"all.json": instances("abcde")}),
    "coco in two batches": case(
        coco,
        splits={"train/1": "ab", "train/2": "c", "val": "de"},
        at="{}/result.json",
        images="{}/shots",
    ),
    "folders named by their role": case(
        yolo, config="names: [cat, dog]", images="{}_imgs", labels="{}_txt"
    ),
    "a list that is no split": case(
        yolo, {"test_failures.txt": "a.png"}, config="names: [cat, dog]"
    ),
    "a folder in train with a split's word": case(
        yolo,
        moved("images/train/a.png", "images/train/test_rig/a.png"),
        moved("labels/train/a.txt", "labels/train/test_rig/a.txt"),
    ),
    # Other files
    "a cut-off test file": case(
        coco, cut("annotations/instances_test.json", 70), splits={**SPLITS, "test": "x"}
    ),
    "other labels for test alone": case(
        yolo, {"test/x.png": picture("x"), "test/x.xml": voc_xml("x.png")}
    ),
    "the same labels in three formats": case(
        voc, also(yolo, config="", **BESIDE), also(table), sets=False, **BESIDE
    ),
    "captions and poses beside coco": case(
        coco,
        {"train/a.txt": "A cat and a dog.", "poses/a.txt": "0.1 0.2 0.3 0.4\n", "train/a.json": {}},
        {"annotations/captions_train.json": instances("a"), "sizes.csv": "file,width\na.png,160"},
    ),
    "predictions and logs": case(
        yolo,
        {
            "runs/detect/predict/labels/a.txt": f"{CAT} 0.9",
            "runs/detect/predict/a.png": picture("a"),
        },
        {"out/.yolo-dvc-predictions": "", "out/labels/a.txt": CAT, "train_log.txt": "epoch 1 of 3"},
        {"found.csv": "file,class,score,x1,y1,x2,y2\na.png,cat,0.9,1,2,30,40"},
        {"docker-compose.yml": "a: [", "README.txt": "Größe".encode("latin-1")},
    ),
    "a table of figures": case(yolo, {"results.txt": "1 12.5 30.1 0.5 7\n"}),
    "coco's keypoint files alone": case(coco, at="annotations/person_keypoints_{}.json"),
    "raw files beside their pictures": case(yolo, {"images/train/a.dng": b"raw"}),
    "an ignored folder": case(
        yolo,
        also(yolo, config="", splits={"extra": "xy"}),
        {"yolo-dvc.yaml": "ignore: images/extra"},
    ),
    "a chosen format": case(
        yolo,
        {"old/a.xml": "<annotation/>", "via.csv": "filename,bbox", "yolo-dvc.yaml": "format: yolo"},
    ),
    # Classes
    "a batch with its own class list": case(
        yolo, {"labels/val/*": lambda _: SWAPPED}, {"labels/val/classes.txt": "dog\ncat"}
    ),
    "a class list among a batch's pictures": case(
        yolo, {"labels/val/*": lambda _: SWAPPED}, {"images/val/classes.txt": "dog\ncat"}
    ),
    "a written part with its own class list": case(
        yolo,
        {"val/*.txt": lambda _: SWAPPED},
        {
            "val/classes.txt": "dog\ncat",
            "yolo-dvc.yaml": "format: yolo\nnames: [cat, dog]\n"
            "splits: {train: {images: train}, val: {images: val}}",
        },
        config="",
        **BESIDE,
    ),
    "a descriptor for each batch": case(
        lambda root: yolo(root / "may", splits={"train": "ab", "val": "d"}),
        lambda root: yolo(root / "june", splits={"train": "c", "val": "e"}),
        {"may/labels/*/*": lambda _: SWAPPED},
        {"may/data.yaml": lambda text: text.replace("cat, dog", "dog, cat")},
    ),
    "labelImg's shorter class list": case(yolo, {"labels/train/classes.txt": "cat"}),
    # Geometry
    "yolo keypoints with kpt_shape": case(
        yolo, rows("{id} {box} {x} {y}"), {"data.yaml": lambda t: t + "kpt_shape: [1, 2]"}
    ),
    "yolo box and polygon": case(yolo, rows("{id} {box} {x1} {y1} {x2} {y} {x} {y2}")),
    "yolo oriented boxes": case(yolo, rows("{id} {x} {y1} {x2} {y} {x} {y2} {x1} {y}")),
    "yolo track ids, once declared": case(
        yolo, rows("{id} {box} 17"), {"yolo-dvc.yaml": "rows: boxes"}
    ),
    "coco masks alone": case(coco, edit=annotations(as_mask)),
    "coco repeated rows": case(
        coco, edit=lambda content, _: content["annotations"].extend(content["annotations"])
    ),
    "coco fractions that reach the edge": case(
        coco,
        edit=annotations(lambda _, *box: {"bbox": np.divide(box, (WIDTH, HEIGHT) * 2).tolist()}),
    ),
    "voc fractions": case(
        voc,
        edit=bndbox(
            lambda a, b, c, d: tags("bndbox", xmin=a / 160, ymin=b / 80, xmax=c / 160, ymax=d / 80)
        ),
    ),
    "voc robndbox": case(
        voc,
        edit=bndbox(
            lambda a, b, c, d: tags(
                "robndbox", cx=(a + c) / 2, cy=(b + d) / 2, w=d - b, h=c - a, angle=np.pi / 2
            )
        ),
    ),
    "voc with cvat's rotation": case(
        voc,
        edit=bndbox(
            lambda a, b, c, d: (
                (lambda x, y, w, h: tags("bndbox", xmin=x, ymin=y, xmax=x + w, ymax=y + h))(
                    *on_its_side(a, b, c - a, d - b)
                )
                + tags("attributes", attribute="<name>rotation</name><value>270.0</value>")
            )
        ),
    ),
    "voc objects in a wrapper": case(
        voc, edit=lambda xml: re.sub("(?s)<object>.*</object>", r"<objects>\g<0></objects>", xml)
    ),
    "anylabeling's turned rectangles": case(
        labelme,
        edit=shapes(
            lambda a, b, c, d: {
                "shape_type": "rotation",
                "points": [[a, b + 9], [c - 9, b], [c, d - 9], [a + 9, d]],
            }
        ),
    ),
    "labelme with keypoints": case(
        labelme,
        edit=lambda content: content["shapes"].append(
            {"label": "nose", "points": [[20, 20]], "shape_type": "point"}
        ),
    ),
    "labelme with an object in two parts": case(
        labelme,
        edit=lambda content: content["shapes"].__setitem__(
            slice(1),
            [
                {"label": "cat", "points": points, "group_id": 1}
                for points in ([[10, 10], [20, 10], [10, 20]], [[50, 40], [40, 40], [50, 30]])
            ],
        ),
    ),
    # CSV
    "csv": table,
    "csv of the tensorflow tutorials": case(
        table,
        header="filename,width,height,class,xmin,ymin,xmax,ymax",
        row="{file},160,80,{name},{x1},{y1},{x2},{y2}",
        at="data/{}_labels.csv",
        images="images",
    ),
    "csv with the box's width": case(
        table,
        header="image,label,xmin,ymin,xmax,ymax,width,height",
        row="{file},{name},{x1},{y1},{x2},{y2},{w},{h}",
    ),
    "csv from a spreadsheet": case(
        table,
        header='My boxes\n\n"File";"Class";"X1";"Y1";"X2";"Y2";"Split"',
        row='"{file}";{name};{x1},0;{y1};{x2};{y2};{split}\n;;;;;;',
        at="boxes.csv",
        images="images",
    ),
    "csv from predict": case(
        table,
        {"predictions/.yolo-dvc-predictions": "", "predictions/drawn/a.png": picture("drawn")},
        header="file,frame,class,score,x1,y1,x2,y2",
        row="/home/x/set/{split}/{file},,{name},0.9,{x1},{y1},{x2},{y2}",
        at="predictions/detections.csv",
    ),
}

REFUSED = {
    "coco-cut-off-train-json": (
        case(coco, cut("train.json", 90), at="{}.json"),
        "train.json: incomplete",
    ),
    "yolo-unsplit-extra-folder": (
        case(yolo, NAMES, config="", splits={**SPLITS, "extra": "xy"}, **BESIDE),
        "extra/ labels 2 pictures that are in no split: extra/x.png, extra/y.png",
    ),
    "yolo-orphan-labels-beside": (
        case(yolo, NAMES, moved("train/a.png", "train/a#1.png"), config="", **BESIDE),
        "train/a: missing, but labelled in train/a.txt",
    ),
    "coco-normalised-bbox": (
        case(coco, edit=annotations(lambda *_: {"bbox": [0.2, 0.25, 0.4, 0.25]})),
        "instances_train.json: the bbox of a.png is in fractions",
    ),
    "yolo-empty-class-name": (
        case(yolo, config="names:\n  0:\n  1: dog"),
        "class 0 has no name; data.yaml leaves it blank",
    ),
    "yolo-same-stem-two-images": (
        case(yolo, {"images/train/a.jpg": picture("x")}),
        "a.txt could label any of images/train/a.jpg, images/train/a.png",
    ),
    "voc-gbk": (
        case(voc, in_encoding("gbk", '<?xml version="1.0" encoding="gb2312"?><annotation>图片')),
        "a.xml: .*save it as UTF-8",
    ),
    "voc-ansi-path": (
        case(voc, in_encoding("cp1252", "<annotation><folder>Größe</folder>")),
        "a.xml: .*save it as UTF-8",
    ),
    "an empty train.json": (case(coco, {"train.json": ""}, at="{}.json"), "train.json: incomplete"),
    "a lost train.json": (
        case(coco, {"annotations/instances_train.json": None}),
        "none of the 3 train pictures in train/ has labels",
    ),
    "val without labels": (
        case(yolo, {"labels/val/*": None}),
        "none of the 2 val pictures in images/val/ has labels",
    ),
    "val without pictures": (
        case(yolo, {"images/val/*": None}, splits={"train": "abc", "val": "a"}),
        "labelled in labels/val/a.txt",
    ),
    "a mask in place of a picture": (
        case(yolo, moved("images/train/a.png", "masks/train_2/a.png")),
        "images/train/a: missing",
    ),
    "a cut-off labelme file": (case(labelme, cut("val/d.json", 5)), "val/d.json: incomplete"),
    "an empty xml file": (case(voc, {"Annotations/d.xml": ""}), "d.xml: not valid XML"),
    "a picture in heic": (
        case(yolo, {"images/train/x.heic": b"\0\0\0\x18ftypheic", "labels/train/x.txt": CAT}),
        "x.heic: this format is not read",
    ),
    "a batch in another format": (
        case(yolo, {"images/train/x.png": picture("x"), "images/train/x.xml": voc_xml("x.png")}),
        "x.xml: these Pascal VOC labels differ from the YOLO labels in labels/train/.*format: voc",
    ),
    "other boxes in a second format": (
        case(coco, also(yolo, config="", **BESIDE), {"val/d.txt": CAT}),
        "val/d.txt: these YOLO labels differ from the COCO labels",
    ),
    "two versions of the labels": (
        case(yolo, {"labels_old/train/a.txt": CAT}),
        "labels/train/a.txt, labels_old/train/a.txt: both label images/train/a.png",
    ),
    "two versions that differ in a class number": (
        case(yolo, {"labels_old/train/a.txt": SWAPPED}, config=""),
        "both label images/train/a.png",
    ),
    "a coco file in no split": (
        case(coco, splits={**SPLITS, "night": "x"}),
        "instances_night.json labels 1 pictures that are in no split",
    ),
    "a folder beside imagesets": (
        case(voc, also(voc, splits={"new": "x"}, sets=False, **BESIDE)),
        "new/ labels 1 pictures",
    ),
    "pictures that the lists forget": (
        case(yolo, NAMES, LISTS, {"train.txt": "a.png"}, config="", **FLAT),
        "in no split: images/b.png, images/c.png",
    ),
    "a folder that the descriptor leaves out": (
        case(yolo, also(yolo, config="", splits={"train_old": "x"})),
        "labels/train_old/ labels 1 pictures",
    ),
    "a val list of other pictures": (
        case(voc, {"ImageSets/Main/val.txt": "x\ny"}),
        "val.txt names no picture",
    ),
    "lists of several folds": (
        case(
            voc,
            {
                "train_0.txt": "a\nb\nc",
                "val_0.txt": "d\ne",
                "train_1.txt": "c\nd\ne",
                "val_1.txt": "a\nb",
            },
            sets=False,
        ),
        "train_0.txt, train_1.txt, val_0.txt, val_1.txt: .* is in train by one, in val by another",
    ),
    "a list against the folders": (
        case(yolo, {"train.txt": "a.png\nd.png"}, config="names: [cat, dog]"),
        "train.txt lists pictures from another split's folder: images/val/d.png",
    ),
    "cvat's own xml": (
        case(yolo, {"annotations.xml": '<annotations><image name="a.png"><box xtl="1"/></image>'}),
        "annotations.xml: boxes in a format that is not read",
    ),
    "label studio's own json": (
        case(yolo, {"export.json": [{"image": "a.png", "value": {"rectanglelabels": ["cat"]}}]}),
        "export.json: boxes in a format that is not read",
    ),
    "csv without a header": (case(table, header=""), "train.csv: boxes in a format"),
    "csv of a video": (
        case(table, header="file,frame,class,x1,y1,x2,y2", row="clip.mp4,7,{name},1,2,30,40"),
        "train.csv, line 2: clip.mp4 is a video",
    ),
    "two orders of the classes": (
        case(yolo, {"classes.txt": "dog\ncat"}),
        "list different classes",
    ),
    "a blank line that may count": (
        case(
            yolo,
            {"classes.txt": "cat\n\ndog\n\nowl", "labels/*/*": lambda _: f"2{CAT[1:]}"},
            config="",
        ),
        "classes.txt: a blank line",
    ),
    "yolo with an angle": (case(yolo, rows("{id} {box} 45")), "45 is no confidence.*rows: boxes"),
    "yolo keypoints without visibility": (
        case(yolo, rows("{id} {box} {x1} {y1} {x2} {y2}")),
        "a box with keypoints, or a polygon",
    ),
    "yolo corners": (
        case(yolo, {"labels/*/*": lambda _: "0 0.1 0.1 0.5 0.6"}),
        "looks like x1 y1 x2 y2",
    ),
    "coco corners": (
        case(coco, edit=annotations(lambda _, x, y, w, h: {"bbox": [x, y, x + w, y + h]})),
        "looks like x1, y1, x2, y2",
    ),
    "coco with an angle": (case(coco, edit=annotations(lambda *_: {"angle": 30})), "a rotation"),
    "only empty boxes in val": (
        case(yolo, {"labels/val/*": lambda _: "0 .5 .5 0 0"}),
        "cat: 2 boxes are empty",
    ),
}


@pytest.mark.parametrize("name", READ)
def test_read_as_the_clean_dataset(name, tmp_path, extracted, clean):
    result = extracted(READ[name](tmp_path))
    assert_same(result, clean)
    assert_adds_up(result.summary, tmp_path)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_cause(name, tmp_path, extracted):
    build, message = REFUSED[name]
    with pytest.raises(UserError, match=f"(?s){message}") as error:
        extracted(build(tmp_path))
    assert "min_area" not in str(error.value)


def everything(result):
    return sorted(result.train.source_names + result.val.source_names)


def left_out(result):
    entries = json.loads(result.summary.to_json())["files"]
    return {name: entry["reason"] for entry in entries for name in entry.get("names", [])}


def test_yolo_class_folder_train(tmp_path, extracted):
    yolo(tmp_path, "names: [bus, train]", {"bus": MANY[:5], "train": MANY[5:]}, **BESIDE)
    assert len(everything(extracted(tmp_path))) == 10


def test_a_class_folder_called_train_inside_val(tmp_path, extracted):
    yolo(tmp_path, "names: [bus, train]", {"train/train": "abc", "val/train": "de"}, **BESIDE)
    assert extracted(tmp_path).val.source_names == ["val/train/d.png", "val/train/e.png"]


def test_yolo_avif_beside(tmp_path, extracted):
    (yolo(tmp_path, **BESIDE) / "train/a.png").unlink()
    picture("a").save(tmp_path / "train/a.avif")
    result = extracted(tmp_path)
    assert result.train.source_names[0] == "train/a.avif"
    assert_boxes_on_objects(result.train)


@pytest.mark.parametrize("make", [case(voc, sets=False, **BESIDE), coco, labelme, table])
def test_voc_background_images_and_their_like(make, tmp_path, extracted):
    write(make(tmp_path) / "train/empty.png", picture("empty"))
    write(tmp_path / "masks/train/a.png", picture("mask"))
    result, kept = extracted(tmp_path), extracted(tmp_path, keep_empty=True)
    assert result.summary.splits[0].images_unlabelled == 1
    assert "data.keep_empty" in left_out(result)["train/empty.png"]
    assert kept.train.source_names == [*result.train.source_names, "train/empty.png"]


def test_yolo_stale_val_path(tmp_path, extracted):
    config = "train: images\nval: ../other/images\nnames: [cat, dog]"
    summary = str(extracted(yolo(tmp_path, config, {"": MANY}, **FLAT)).summary)
    assert "`val: ../other/images` names nothing" in summary and "are held out" in summary


def test_yolo_names_case(tmp_path, extracted):
    yolo(tmp_path, "names: [a, A]")
    assert extracted(tmp_path).train.truth.labels.tolist() == [0, 1] * 3
    assert extracted(tmp_path, classes=["A", "a"]).val.truth.labels.tolist() == [1, 0] * 2
    assert len(extracted(tmp_path, classes=["A"]).train.truth) == 3


def test_spellings_that_no_list_tells_apart_are_one_class_and_said(tmp_path, extracted):
    case(voc, {"Annotations/a.xml": lambda xml: xml.replace("cat", "Cat")})(tmp_path)
    assert "one class: Cat = cat" in str(extracted(tmp_path).summary)
    with pytest.raises(UserError, match="names a class twice"):
        extracted(tmp_path, classes=["cat", "Cat"])
    write(tmp_path / "classes.txt", "cat\nCat\ndog")
    assert extracted(tmp_path).train.classes == ["Cat", "cat", "dog"]


@pytest.mark.parametrize("config", ["train: images/train\nval: images/val\nnc: 2", ""])
def test_yolo_nc_only(config, tmp_path, extracted):
    assert extracted(yolo(tmp_path, config)).train.classes == ["0", "1"]


def test_image_12_bit(tmp_path, extracted):
    for path in list(yolo(tmp_path).rglob("*.png")):
        write(path, Image.fromarray(np.asarray(Image.open(path).convert("L"), np.uint16) * 16))
    assert np.ptp(np.asarray(Image.open(extracted(tmp_path).train.paths[0]))) > 230


def test_jpeg_missing_end_marker(tmp_path, extracted):
    (yolo(tmp_path) / "images/train/a.png").unlink()
    path = write(tmp_path / "images/train/a.jpg", picture("a"))
    os.truncate(path, path.stat().st_size - 2)
    assert_boxes_on_objects(extracted(tmp_path).train)


@pytest.mark.parametrize("make", [case(voc, sets=False), case(yolo, config=""), labelme])
def test_voc_same_names_two_batches_and_their_like(make, tmp_path, extracted):
    for day in ("day1", "day2"):
        stage = make(tmp_path / "stage")
        for path in list(stage.rglob("*.*")):
            folder = "imgs" if path.suffix == ".png" else "boxes"
            for number in range(2):
                write(tmp_path / "set" / day / folder / f"{number}{path.name}", path.read_bytes())
        shutil.rmtree(stage)
    assert len(set(everything(extracted(tmp_path / "set")))) == 20
    (tmp_path / "set/day1/imgs/0a.png").unlink()
    with pytest.raises(UserError, match=r"missing, but labelled in day1/boxes/0a\."):
        extracted(tmp_path / "set")


def test_pictures_whose_names_differ_in_case_keep_their_own_labels(tmp_path, extracted):
    lists = {"train.txt": "a.png\nb", "val.txt": "A.png\nB"}
    case(yolo, lists, config="", splits={"": "abAB"}, **FLAT)(tmp_path)
    assert extracted(tmp_path).val.source_names == ["images/A.png", "images/B.png"]


def test_yolo_runs_folder(tmp_path, extracted):
    yolo(tmp_path, "names: [cat, dog]", {"": MANY}, **FLAT)
    write(tmp_path / "runs/detect/train/train_batch0.jpg", picture("plot"))
    result = extracted(tmp_path, keep_empty=True)
    assert everything(result) == [f"images/{stem}.png" for stem in MANY]
    assert left_out(result) == {"runs/detect/train/train_batch0.jpg": "a tool's output"}


def test_a_fault_in_test_is_said_and_stops_the_run_that_scores_it(tmp_path, extracted):
    READ["yolo-test-split-fault"](tmp_path)
    assert "not in use: labels/test/x.txt, line 1" in str(extracted(tmp_path).summary)
    with pytest.raises(UserError, match=r"x\.txt, line 1: class 3 has no name"):
        extracted(tmp_path, val_split="test")


def test_imagesets_select_among_the_labels_and_the_rest_are_named(tmp_path, extracted):
    result = extracted(case(voc, {"ImageSets/Main/train.txt": "a\nb"})(tmp_path))
    assert left_out(result) == dict.fromkeys(
        ["JPEGImages/c.png", "Annotations/c.xml"], "in no list of ImageSets"
    )


@pytest.mark.parametrize(
    ("name", "repair"),
    [
        ("yolo-duplicate-rows", "repeated boxes dropped: 10"),
        ("coco-empty-bbox", "empty boxes dropped: 2"),
        ("coco-cvat-rotation", "rotated boxes enclosed: 10"),
        ("yolo-pose-without-kpt-shape", "keypoints and extra columns dropped: 10"),
        ("a batch with its own class list", "nearest: data.yaml, labels/val/classes.txt"),
        ("voc fractions", "boxes in fractions scaled: 10"),
        ("labelme with keypoints", "points and lines dropped: 5"),
    ],
)
def test_what_was_repaired_or_decided_is_said(name, repair, tmp_path, extracted):
    assert repair in str(extracted(READ[name](tmp_path)).summary)


def test_a_labelme_circle_is_its_centre_and_a_point_on_it(tmp_path, extracted):
    labelme(tmp_path, shapes(lambda *_: {"shape_type": "circle", "points": [[80, 40], [92, 56]]}))
    assert extracted(tmp_path).train.truth.boxes[0].tolist() == [24, 8, 40, 24]


def test_the_csv_that_predict_writes_is_read_back(tmp_path, extracted):
    names, boxes = ["=1+1", 'a, "b"'], np.array([*BOXES.values()], float)
    found = Prediction((WIDTH, HEIGHT), boxes, np.ones(2), np.arange(2), names)
    with csv_writer(tmp_path / "detections.csv") as add:
        for split in SPLITS:
            path = write(tmp_path / split / "-1.png", picture(split))
            add(Result(Source(path, str(path), path), Opened(path), found))
    result = extracted(tmp_path)
    assert (result.val.source_names, result.val.classes) == (["val/-1.png"], names)
    np.testing.assert_allclose(result.val.truth.boxes, boxes * 64 / WIDTH)


def test_the_original_cases_are_read_or_refused_as_their_copies(shared, extracted):
    for folder in sorted(filter(lambda path: path.is_dir(), (shared / "cases").iterdir())):
        if folder.name in REFUSED:
            with pytest.raises(UserError):
                extracted(folder)
        else:
            assert_adds_up(extracted(folder).summary, folder)

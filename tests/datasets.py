"""Small datasets in each format. Every picture has a red cat and a blue dog on a gray ground."""

import json
import zlib
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 160, 80
BOXES = {"cat": (10, 10, 50, 40), "dog": (90, 30, 150, 70)}
COLOURS = {"cat": (255, 0, 0), "dog": (0, 0, 255)}
SPLITS = {"train": ["a", "b", "c"], "val": ["d", "e"]}


def picture(stem):
    """The ground differs with the name, so that no two are the same picture."""
    ground = np.random.default_rng(zlib.crc32(stem.encode())).integers(90, 170, (4, 8), np.uint8)
    image = Image.fromarray(ground).resize((WIDTH, HEIGHT)).convert("RGB")
    for name, (x1, y1, x2, y2) in BOXES.items():
        ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), COLOURS[name])
    return image


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_text(text, encoding="utf-8")
    return path


def instances(stems, prefix=""):
    images = [
        {"id": id, "file_name": f"{prefix}{stem}.png", "width": WIDTH, "height": HEIGHT}
        for id, stem in enumerate(stems, 1)
    ]
    annotations = [
        {
            "id": 2 * image["id"] + id,
            "image_id": image["id"],
            "category_id": id,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "area": (x2 - x1) * (y2 - y1),
            "iscrowd": 0,
        }
        for image in images
        for id, (x1, y1, x2, y2) in enumerate(BOXES.values(), 1)
    ]
    categories = [{"id": id, "name": name} for id, name in enumerate(BOXES, 1)]
    parts = {"images": images, "annotations": annotations, "categories": categories}
    return {"info": {}, "licenses": [], **parts}


def coco(
    root, edit=None, splits=SPLITS, at="annotations/instances_{}.json", images="{}", prefix=""
):
    """`edit(content, split)` changes each JSON file before it is written."""
    for split, stems in splits.items():
        content = instances(stems, prefix)
        if edit:
            edit(content, split)
        write(root / at.format(split), content)
        for stem in stems:
            write(root / images.format(split) / f"{stem}.png", picture(stem))
    return root


def yolo_rows():
    return "".join(
        f"{id} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} "
        f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
        for id, (x1, y1, x2, y2) in enumerate(BOXES.values())
    )


def yolo(root, config=None, splits=SPLITS, images="images/{}", labels="labels/{}"):
    for split, stems in splits.items():
        for stem in stems:
            write(root / images.format(split) / f"{stem}.png", picture(stem))
            write(root / labels.format(split) / f"{stem}.txt", yolo_rows())
    if config is None:
        config = "".join(f"{s}: {images.format(s)}\n" for s in splits) + "names: [cat, dog]\n"
    if config:
        write(root / "data.yaml", config)
    return root


def voc_xml(filename):
    objects = "".join(
        f"<object><name>{name}</name><difficult>0</difficult><bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, (x1, y1, x2, y2) in BOXES.items()
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>\n<filename>{escape(filename)}</filename>{size}\n{objects}</annotation>\n"


def voc(root, edit=str, splits=SPLITS, images="JPEGImages", labels="Annotations", sets=True):
    for split, stems in splits.items():
        for stem in stems:
            write(root / images.format(split) / f"{stem}.png", picture(stem))
            write(root / labels.format(split) / f"{stem}.xml", edit(voc_xml(f"{stem}.png")))
        if sets:
            write(root / "ImageSets" / "Main" / f"{split}.txt", "\n".join(stems) + "\n")
    return root


def labelme_json(filename):
    shapes = [
        {"label": name, "points": [[x1, y1], [x2, y2]], "shape_type": "rectangle"}
        for name, (x1, y1, x2, y2) in BOXES.items()
    ]
    return {"shapes": shapes, "imagePath": filename, "imageWidth": WIDTH, "imageHeight": HEIGHT}


def labelme(root, edit=None, splits=SPLITS, images="{}", labels="{}"):
    """`edit(content)` changes each JSON file before it is written."""
    for split, stems in splits.items():
        for stem in stems:
            content = labelme_json(f"{stem}.png")
            if edit:
                edit(content)
            write(root / images.format(split) / f"{stem}.png", picture(stem))
            write(root / labels.format(split) / f"{stem}.json", content)
    return root


def table(
    root,
    header="file,class,x1,y1,x2,y2",
    row="{file},{name},{x1},{y1},{x2},{y2}",
    splits=SPLITS,
    at="{}.csv",
    images="{}",
):
    """Splits whose `at` is one file share it."""
    files = {}
    for split, stems in splits.items():
        lines = files.setdefault(at.format(split), [header])
        for stem in stems:
            write(root / images.format(split) / f"{stem}.png", picture(stem))
            for name, (x1, y1, x2, y2) in BOXES.items():
                corners = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "w": x2 - x1, "h": y2 - y1}
                lines.append(row.format(file=f"{stem}.png", name=name, split=split, **corners))
    for name, lines in files.items():
        write(root / name, "\n".join(lines) + "\n")
    return root


def assert_adds_up(summary, root):
    """Each file is in the account once."""
    files = [path.relative_to(root).as_posix() for path in root.rglob("*") if not path.is_dir()]
    counted = [name for entry in summary.files for name in entry.files]
    assert sorted(counted) == sorted(name for name in files if "/." not in f"/{name}")


def assert_boxes_on_objects(manifest):
    """Each box is exactly where its class's colour is."""
    assert len(manifest.truth)
    truth = manifest.truth
    for image, label, box in zip(truth.images, truth.labels, truth.boxes, strict=True):
        pixels = np.asarray(Image.open(manifest.paths[image]), dtype=int)
        colour = COLOURS[manifest.classes[label]]
        rows, columns = np.nonzero(np.abs(pixels - colour).sum(axis=2) < 150)
        seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(box, seen, atol=2)


def assert_same(first, second):
    """The same pictures, classes and boxes, whatever the files were called."""
    for one, other in ((first.train, second.train), (first.val, second.val)):
        assert one.classes == other.classes
        assert [p.read_bytes() for p in one.paths] == [p.read_bytes() for p in other.paths]
        for column in ("images", "labels", "boxes", "crowds"):
            np.testing.assert_array_equal(getattr(one.truth, column), getattr(other.truth, column))


def with_owls(root, splits=SPLITS):
    """A YOLO dataset with its classes in another order, and an owl in each picture."""
    cat, dog = (row[1:] for row in yolo_rows().splitlines())
    yolo(root, config="", splits=splits)
    for labels in root.glob("labels/**/*.txt"):
        write(labels, f"2{cat}\n1{dog}\n0 0.45 0.8 0.1 0.3\n")
    write(root / "classes.txt", "owl\nDog\ncat\n")
    return root

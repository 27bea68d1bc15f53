from functools import partial

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from tests.datasets import assert_boxes_on_objects
from yolo.core.manifest import manifest_path
from yolo.data.areas import read_areas
from yolo.data.folder.read import read_folder


def test_the_manifest_is_valid_coco_at_the_new_size(clean):
    coco = COCO(manifest_path(clean.train.folder))
    assert [category["name"] for category in coco.cats.values()] == ["cat", "dog"]
    assert list(coco.anns) == [1, 2, 3, 4, 5, 6]
    for image in coco.imgs.values():
        size = Image.open(clean.train.folder / image["file_name"]).size
        assert size == (image["width"], image["height"]) == (64, 32)
    assert (coco.anns[1]["bbox"], coco.anns[1]["area"]) == ([4, 4, 16, 12], 16 * 12)
    assert_boxes_on_objects(clean.train)


def test_the_sample_is_synthetic_with_several_objects_and_some_under_the_cutoff(sample):
    assert sample.train.classes == ["cat", "bus", "pizza"]
    assert sample.train.synthetic and "synthetic" in str(sample.summary)
    assert np.bincount(sample.train.truth.images).max() > 1
    areas, counts = read_areas(sample.output), sample.summary.splits[0].classes
    assert sum(areas.under_cutoff) == sum(c.under_cutoff for c in counts) > 0
    assert sum(areas.kept) == len(sample.train.truth.objects)
    assert sum(areas.under_cutoff) == sample.train.truth.crowds.sum()
    assert (sample.train.object_counts == 0).sum() == 12


def kept(result):
    return [(s.images_kept, *(c.kept for c in s.classes)) for s in result.summary.splits]


def test_coco_subset_counts(shared, extracted):
    extract = partial(extracted, shared / "coco-subset", classes=["cat", "bus", "pizza"])
    assert kept(extract(min_area=40000)) == [(1490, 206, 157, 120), (742, 104, 76, 59)]
    assert kept(extract(min_area=40000, backgrounds=0)) == [
        (450, 206, 157, 120),
        (222, 104, 76, 59),
    ]


def test_bccd_counts(shared, extracted):
    usual, final = extracted(shared / "bccd"), extracted(shared / "bccd", val_split="test")
    sizes = [(len(m.files), len(m.truth)) for m in (usual.train, usual.val, final.val)]
    assert sizes == [(205, 2804), (87, 1137), (72, 945)]
    assert "empty boxes dropped: 2" in str(usual.summary)


@pytest.mark.parametrize("export", ["roboflow-coco", "roboflow-yolo"])
def test_roboflow_counts(export, shared, extracted):
    source = shared / "exports" / export
    usual, final = extracted(source), extracted(source, val_split="test")
    assert usual.train.classes == ["fish", "primary", "shark"]
    sizes = [(len(m.files), len(m.truth)) for m in (usual.train, usual.val, final.val)]
    assert sizes == [(7, 44), (2, 10), (1, 6)]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("aquarium", [(448, 3324), (127, 909)]),
        ("chess", [(202, 2107), (58, 386)]),
        ("thermal", [(288, 2285), (111, 1042)]),
        ("orchard", [(28, 4217), (10, 1511)]),
    ],
)
def test_suite_counts(name, counts, shared):
    splits = read_folder(shared / "suite" / name).splits.values()
    assert [(len(s), sum(len(image.annotations) for image in s)) for s in splits] == counts

from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolo.boxes import Detections, Truth, from_coco, sizes, to_coco
from yolo.data import manifest as files
from yolo.evaluation.evaluate import evaluate

LEFT, RIGHT, ELSEWHERE = (0, 0, 40, 40), (50, 0, 90, 40), (0, 60, 30, 90)
CAT, BUS = 0, 1


def manifest_of(truth, images, classes, folder=Path("val")):
    names = [f"{image}.jpg" for image in range(images)]
    return files.Manifest(folder, classes, 200, names, names, truth, False)


def one_image(objects, found, crowds=()):
    """`objects` are (label, box); `found` are (label, box, score)."""

    def columns(rows):
        labels = np.array([row[0] for row in rows], dtype=int)
        return 0 * labels, labels, np.array([row[1] for row in rows], float).reshape(-1, 4)

    rows = [*objects, *crowds]
    truth = Truth(*columns(rows), np.arange(len(rows)) >= len(objects))
    detections = Detections(*columns(found), np.array([row[2] for row in found]))
    return evaluate(manifest_of(truth, 1, ["cat", "bus"]), detections, 0.25)


def random_case(seed, folder):
    """Crowds, tied scores, wrong classes, an absent class and over 100 detections an image."""
    random = np.random.default_rng(seed)
    boxes = from_coco(random.integers(5, 100, (60, 4)))
    images, labels = np.sort(random.integers(0, 12, 60)), random.integers(0, 3, 60)
    truth = Truth(images, labels, boxes, random.random(60) < 0.15)
    near = np.r_[random.integers(0, 60, 150), np.zeros(200, dtype=int)]
    found = Detections(
        np.where(random.random(350) < 0.9, images[near], 13),
        np.where(random.random(350) < 0.8, labels[near], random.integers(0, 4, 350)),
        from_coco(np.abs(to_coco(boxes[near]) + random.normal(0, 4, (350, 4)))),
        random.random(350).round(2),
    )
    folder.mkdir()
    files.write_manifest(manifest_of(truth, 14, list("abcd"), folder), sizes(boxes).prod(axis=1))
    files.write_detections(folder / "found.json", found)
    return files.read_manifest(folder), files.read_detections(folder / "found.json")


def pycocotools_map(folder, detections):
    truth = COCO(files.manifest_path(folder))
    reference = COCOeval(truth, truth.loadRes(str(detections)), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    return reference.stats[:2].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_box_conversion_round_trips(seed):
    rows = np.random.default_rng(seed).uniform(0, 500, (seed, 4))
    boxes = from_coco(rows)
    np.testing.assert_allclose(boxes[:, 2], rows[:, 0] + rows[:, 2])
    np.testing.assert_allclose(to_coco(boxes), rows)


@pytest.mark.parametrize("seed", range(20))
def test_map_equals_pycocotools(seed, tmp_path):
    ours = evaluate(*random_case(seed, tmp_path / "val"), 0.25).metrics()
    expected = pycocotools_map(tmp_path / "val", tmp_path / "val" / "found.json")
    assert [ours["map"], ours["map50"]] == pytest.approx(expected, abs=1e-6)
    assert 0 < ours["map"] < ours["map50"] < 1


@pytest.mark.parametrize("seed", range(10))
def test_the_measures_agree_with_each_other(seed, tmp_path):
    manifest, detections = random_case(seed, tmp_path / "val")
    result, other = evaluate(manifest, detections, 0.6), evaluate(manifest, detections, 0.2)
    matrix = np.array(result.confusion)
    assert matrix[:-1].sum(axis=1).tolist() == [c.objects for c in result.classes]
    assert matrix[:, :-1].sum(axis=0).tolist() == [c.detections for c in result.classes]
    assert result.overall.precision == pytest.approx(matrix.trace() / matrix[:, :-1].sum())
    assert result.overall.recall == pytest.approx(matrix.trace() / matrix[:-1].sum())
    assert result.overall.localized_rate == np.mean(result.localized)
    assert dict(other.sweep)[0.6].recall == result.overall.recall
    assert other.overall.map == result.overall.map


@pytest.mark.parametrize(
    ("found", "rates"),
    [
        ([(CAT, LEFT, 0.9), (BUS, RIGHT, 0.25)], (1, 1)),
        ([(CAT, LEFT, 0.9), (BUS, RIGHT, 0.8), (BUS, ELSEWHERE, 0.2)], (1, 1)),
        ([(CAT, RIGHT, 0.9), (BUS, LEFT, 0.8)], (1, 0)),
        ([(CAT, LEFT, 0.9), (CAT, RIGHT, 0.8)], (0, 0)),
        ([(CAT, LEFT, 0.9), (CAT, LEFT, 0.8), (BUS, RIGHT, 0.7)], (0, 0)),
        ([(CAT, LEFT, 0.9)], (0, 0)),
    ],
)
def test_the_rates_of_a_cat_and_a_bus(found, rates):
    overall = one_image([(CAT, LEFT), (BUS, RIGHT)], found).overall
    assert (overall.detection_rate, overall.localized_rate) == rates


def test_a_detection_on_a_crowd_counts_for_nothing():
    found = [(CAT, LEFT, 0.9), (CAT, (2, 62, 12, 72), 0.8)]
    assert set(one_image([(CAT, LEFT)], found, [(CAT, ELSEWHERE)]).metrics().values()) == {1}


def test_no_detections_score_zero():
    assert set(one_image([(CAT, LEFT)], []).metrics().values()) == {0}


def test_confusion_shows_the_mixed_up_class():
    result = one_image([(CAT, LEFT), (CAT, RIGHT)], [(BUS, LEFT, 0.9), (BUS, ELSEWHERE, 0.9)])
    assert result.confusion == [[0, 1, 1], [0, 0, 0], [0, 1, 0]]


def test_a_class_without_boxes_is_left_out_of_the_mean_and_said():
    result = one_image([(CAT, LEFT)], [(CAT, LEFT, 0.9), (BUS, RIGHT, 0.1)])
    assert result.overall.map == 1 and result.classes[BUS].scores is None
    assert "left out of the mean AP: bus" in str(result)


def test_the_best_threshold_lies_between_the_true_and_the_false_detection():
    result = one_image([(CAT, LEFT)], [(CAT, LEFT, 0.8), (CAT, RIGHT, 0.595)])
    assert result.best_threshold("detection_rate") == (0.7, 1)

from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolo.core import manifest as files
from yolo.core.boxes import Detections, Truth, from_coco, sizes, to_coco
from yolo.core.scaling import Scaling
from yolo.errors import UserError
from yolo.evaluation.average_precision import mean_average_precision
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.results import read_evaluation, write_evaluation
from yolo.evaluation.summary import best_thresholds, summary
from yolo.evaluation.tables import tables

LEFT, RIGHT, ELSEWHERE = (0, 0, 40, 40), (50, 0, 90, 40), (0, 60, 30, 90)
CAT, BUS = 0, 1


def manifest_of(truth, images, classes, folder=Path("val")):
    names = [f"{image}.jpg" for image in range(images)]
    sizes, scaling = np.full((images, 2), 200), Scaling(image_size=200)
    return files.Manifest(folder, classes, scaling, names, sizes, names, sizes, truth, False)


def scored(*images):
    """Each image is (objects, detections, ignore regions): (label, box) and (label, box, score)."""

    def columns(entries):
        indices, labels = (np.array([entry[i] for entry in entries], dtype=int) for i in (0, 1))
        boxes = np.array([entry[2] for entry in entries], float).reshape(-1, 4)
        return indices, labels, boxes, np.array([entry[3] for entry in entries], float)

    true, found = [], []
    for index, (objects, detections, regions) in enumerate(images):
        true += [(index, *box, 0) for box in objects] + [(index, *box, 1) for box in regions]
        found += [(index, *detection) for detection in detections]
    *boxes, crowds = columns(true)
    manifest = manifest_of(Truth(*boxes, crowds > 0), len(images), ["cat", "bus"])
    return manifest, Detections(*columns(found)), 0.25


def one_image(objects, found, crowds=()):
    return evaluate(*scored((objects, found, crowds)))


def perfect(truth):
    objects = truth.objects
    return Detections(objects.images, objects.labels, objects.boxes, np.ones(len(objects)))


def random_case(seed, folder, count=60, images=12):
    """Ignore regions, backgrounds, tied scores, wrong and absent classes, over 100 detections."""
    generator, detections = np.random.default_rng(seed), 150 + count * 10 // 3
    boxes = from_coco(generator.integers(5, 100, (count, 4)))
    indices, labels = np.sort(generator.integers(0, images, count)), generator.integers(0, 3, count)
    truth = Truth(indices, labels, boxes, generator.random(count) < 0.15)
    near = np.r_[generator.integers(0, count, detections - 200), np.zeros(200, dtype=int)]
    in_place, own_class = generator.random((2, detections)) < [[0.9], [0.8]]
    found = Detections(
        np.where(in_place, indices[near], images + 1),
        np.where(own_class, labels[near], generator.integers(0, 4, detections)),
        from_coco(np.abs(to_coco(boxes[near]) + generator.normal(0, 4, (detections, 4)))),
        generator.random(detections).round(2),
    )
    folder.mkdir()
    manifest = manifest_of(truth, images + 2, list("abcd"), folder)
    files.write_manifest(manifest, sizes(boxes).prod(axis=1))
    files.write_detections(folder / "found.json", found)
    return files.read_manifest(folder), files.read_detections(folder / "found.json")


def pycocotools_map(folder, detections, max_detections=100):
    truth = COCO(files.manifest_path(folder))
    reference = COCOeval(truth, truth.loadRes(str(detections)), "bbox")
    # Not `summarize`, which knows only maxDets 100. The first area range is all areas.
    reference.params.maxDets = [max_detections]
    reference.params.areaRng = reference.params.areaRng[:1]
    reference.evaluate()
    reference.accumulate()
    precisions = reference.eval["precision"]
    return [part[part > -1].mean() for part in (precisions, precisions[0])]


@pytest.mark.parametrize("seed", range(20))
def test_box_conversion_round_trips(seed):
    xywh = np.random.default_rng(seed).uniform(0, 500, (seed, 4))
    boxes = from_coco(xywh)
    np.testing.assert_allclose(boxes[:, 2], xywh[:, 0] + xywh[:, 2])
    np.testing.assert_allclose(to_coco(boxes), xywh)


@pytest.mark.parametrize("seed", range(20))
def test_map_equals_pycocotools(seed, tmp_path):
    ours = evaluate(*random_case(seed, tmp_path / "val"), 0.25).metrics()
    expected = pycocotools_map(tmp_path / "val", tmp_path / "val" / "found.json")
    assert [ours["map"], ours["map50"]] == pytest.approx(expected, abs=1e-6)
    assert 0 < ours["map"] < ours["map50"] < 1


@pytest.mark.parametrize("seed", range(2))
def test_crowded_map_equals_pycocotools_without_its_cap(seed, tmp_path):
    manifest, detections = random_case(seed, folder := tmp_path / "val", count=400, images=1)
    result = evaluate(manifest, detections, 0.25)
    ours = result.overall.map, result.overall.map50
    assert ours == pytest.approx(pycocotools_map(folder, folder / "found.json", 10**6), abs=1e-6)
    assert ours != pytest.approx(pycocotools_map(folder, folder / "found.json"), abs=1e-3)
    assert ours == mean_average_precision(detections, manifest.truth)
    assert "map counts every detection" in summary(result)


@pytest.mark.parametrize(
    ("objects", "regions", "cap"), [(100, 0, 100), (101, 0, None), (99, 2, None)]
)
def test_the_cap_goes_once_an_image_has_more_true_boxes_of_a_class(objects, regions, cap):
    cats = [(CAT, (x, 0, x + 1, 1)) for x in range(objects + regions)]
    manifest, *_ = scored(([*cats[:objects], (BUS, LEFT)], [], cats[objects:]))
    result = evaluate(manifest, perfect(manifest.truth), 0.25)
    assert (result.max_detections, result.overall.map) == (cap, 1)
    assert ("map counts every detection" in summary(result)) == (cap is None)


def test_the_true_boxes_of_the_orchard_score_one(shared, extracted):
    val = extracted(shared / "suite" / "orchard").val
    result = evaluate(val, perfect(val.truth), 0.25)
    assert (result.overall.map, result.overall.count_error, result.max_detections) == (1, 0, None)
    assert result.headline()["count_error"] == 0


@pytest.mark.parametrize("seed", range(10))
def test_the_measures_agree_with_each_other(seed, tmp_path):
    manifest, detections = random_case(seed, tmp_path / "val")
    result, other = evaluate(manifest, detections, 0.6), evaluate(manifest, detections, 0.2)
    matrix = np.array(result.confusion)
    assert matrix[:-1].sum(axis=1).tolist() == [c.objects for c in result.classes]
    assert matrix[:, :-1].sum(axis=0).tolist() == [c.scores.detections for c in result.classes]
    assert result.overall.precision == pytest.approx(matrix.trace() / matrix[:, :-1].sum())
    assert result.overall.recall == pytest.approx(matrix.trace() / matrix[:-1].sum())
    localized, has_object = np.array(result.localized), manifest.object_counts > 0
    assert result.overall.localized_rate == localized[has_object].mean()
    assert result.overall.false_alarm_rate == (~localized[~has_object]).mean()
    assert result.overall.count_error == pytest.approx(
        sum(c.scores.count_error for c in result.classes)
    )
    assert mean_average_precision(detections, manifest.truth)[0] == result.overall.map
    assert dict(other.classes[1].sweep)[0.6].precision == result.classes[1].scores.precision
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
    with_it, without = (one_image([(CAT, LEFT)], f, [(CAT, ELSEWHERE)]) for f in (found, found[:1]))
    assert with_it.overall == without.overall and with_it.overall.precision == 1


def test_backgrounds_count_in_precision_and_map_but_not_in_the_two_rates():
    result = evaluate(
        *scored(
            ([(CAT, LEFT)], [(CAT, LEFT, 0.5)], []),
            ([], [(CAT, LEFT, 0.9), (CAT, RIGHT, 0.8)], []),  # one image, so one alarm
            ([], [(BUS, LEFT, 0.9)], [(CAT, LEFT)]),  # on another class's ignore region
            ([], [(CAT, LEFT, 0.9)], [(CAT, LEFT)]),
            ([], [(CAT, LEFT, 0.2)], []),
        )
    )
    assert result.metrics() == pytest.approx(
        {"detection_rate": 1, "localized_rate": 1, "false_alarm_rate": 0.5, "precision": 0.25}
        | {"recall": 1, "map": 1 / 3, "map50": 1 / 3, "count_error": 0.6}
    )
    assert [row["false_alarm_rate"] for row in tables(result)["classes"]] == [0.25, 0.25]
    sweep = {row["threshold"]: row["false_alarm_rate"] for row in tables(result)["thresholds"]}
    assert [sweep[0.2], sweep[0.9], sweep[0.91]] == [0.75, 0.5, 0]
    assert result.intervals["false_alarm_rate"] == pytest.approx((0.150, 0.850), abs=1e-3)
    assert result.intervals["detection_rate"] == pytest.approx((0.207, 1), abs=1e-3)
    assert "unmeasured" not in summary(result)


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_measured_is_said(tmp_path):
    result = one_image([(CAT, LEFT)], [])
    assert result.overall.precision is None and result.metrics()["precision"] == 0
    assert result.metrics()["false_alarm_rate"] is None
    assert not {"precision", "false_alarm_rate"} & set(result.intervals)
    text = summary(result)
    assert "false_alarm_rate unmeasured, precision undefined, recall 0.000, map 0.000" in text
    assert "False alarms are unmeasured" in text and "Best threshold" not in text
    write_evaluation(tmp_path / "evaluation.json", result)
    assert read_evaluation(tmp_path / "evaluation.json") == result


def test_crowded_images_are_pointed_to_the_error_of_the_count():
    cats = [(CAT, (x, 0, x + 1, 1)) for x in range(20)]
    found = [(*cat, 0.9) for cat in cats]
    result = evaluate(*scored((cats[:10], found[:11], []), (cats, found[:15], [])))
    row = tables(result)["classes"][CAT]
    assert (row["mean_count"], row["count_error"], row["count_bias"]) == (15, 3, -2)
    assert "cat 3.00 (true mean 15.00, bias -2.00)" in summary(result)
    assert list(best_thresholds(result)) == ["count_error", "f1"]
    assert "crowded" not in summary(one_image(cats[:2], found[:2]))


def test_confusion_shows_the_mixed_up_class():
    result = one_image([(CAT, LEFT), (CAT, RIGHT)], [(BUS, LEFT, 0.9), (BUS, ELSEWHERE, 0.9)])
    assert result.confusion == [[0, 1, 1], [0, 0, 0], [0, 1, 0]]


def test_a_class_without_boxes_is_left_out_of_the_mean_and_said():
    result = one_image([(CAT, LEFT)], [(CAT, LEFT, 0.9), (BUS, RIGHT, 0.1)])
    assert result.overall.map == 1 and result.classes[BUS].scores.map is None
    assert "left out of the mean AP: bus" in summary(result)


def test_the_best_threshold_lies_between_the_true_and_the_false_detection():
    result = one_image([(CAT, LEFT)], [(CAT, LEFT, 0.8), (CAT, RIGHT, 0.595)])
    assert best_thresholds(result) == {"detection_rate": 0.7, "f1": 0.7}


def test_the_best_threshold_pays_for_false_alarms():
    images = [([(CAT, LEFT)], [(CAT, LEFT, score)], []) for score in (0.8, 0.8, 0.8, 0.2)]
    assert best_thresholds(evaluate(*scored(*images)))["detection_rate"] <= 0.2
    result = evaluate(*scored(*images, *[([], [(CAT, LEFT, 0.595)], [])] * 2))
    assert set(best_thresholds(result).values()) == {0.7}
    assert "(detection_rate 0.750, false_alarm_rate 0.000)" in summary(result)


def test_each_class_has_its_own_threshold_and_its_own_best():
    truth = Truth(
        np.array([0, 0]), np.array([CAT, BUS]), np.array([LEFT, RIGHT], float), np.zeros(2, bool)
    )
    found = Detections(
        np.zeros(4, int),
        np.array([CAT, CAT, BUS, BUS]),
        np.array([LEFT, ELSEWHERE, RIGHT, ELSEWHERE], float),
        np.array([0.9, 0.7, 0.2, 0.1]),
    )
    manifest = manifest_of(truth, 1, ["cat", "bus"])
    best = {
        row["class"]: row["best_threshold"]
        for row in tables(evaluate(manifest, found, 0.25))["classes"]
    }
    assert best == {"cat": 0.81, "bus": 0.16}
    by_class = evaluate(manifest, found, best)
    assert (by_class.overall.precision, by_class.overall.recall) == (1, 1)
    assert "Each class's best for f1: {cat: 0.81, bus: 0.16}." in summary(by_class)
    assert evaluate(manifest, found, {"cat": 0.8}).overall.recall == 0.5  # bus has the default
    with pytest.raises(UserError, match="has no class dog"):
        evaluate(manifest, found, {"dog": 0.8})

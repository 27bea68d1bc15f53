from dataclasses import replace

import numpy as np
import pytest

from tests.test_evaluation import manifest_of, random_case
from yolo.boxes import Detections, Truth
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, wilson_interval
from yolo.evaluation.comparison import Scored, compare, data_differences
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.matching import match
from yolo.evaluation.rates import count


def repeated(table, picks):
    rows = [np.flatnonzero(table.images == image) for image in picks]
    images = np.repeat(np.arange(len(picks)), list(map(len, rows)))
    return replace(table[np.concatenate(rows)], images=images)


def run_with(right):
    """One object an image, which is found where `right` is true."""
    images, boxes = np.arange(len(right)), np.tile([10.0, 10, 50, 50], (len(right), 1))
    manifest = manifest_of(Truth(images, 0 * images, boxes, images < 0), len(right), ["cat"])
    return Scored(manifest, Detections(images, 0 * images, boxes, 0 * images + 0.9)[right], 0.25)


@pytest.mark.parametrize("seed", range(8))
def test_a_draw_scores_as_the_split_with_those_images_would(seed, tmp_path):
    manifest, found = random_case(seed, tmp_path / "val")
    found = replace(found, scores=found.scores - 1e-9 * np.arange(len(found)))  # no ties
    picks = np.random.default_rng(seed).integers(14, size=14)
    matches = match(found, manifest.truth, IOUS)
    measure = WeightedMetrics(
        count(manifest, found, matches[0], 0.25), found, manifest.truth, matches
    )
    drawn = measure(np.bincount(picks, minlength=14)[None].astype(np.float32))

    copy = replace(manifest, truth=repeated(manifest.truth, picks))
    expected = evaluate(copy, repeated(found, picks), 0.25).metrics()
    assert {name: values[0] for name, values in drawn.items()} == pytest.approx(expected, abs=1e-6)


def test_intervals_have_the_width_of_a_binomial():
    evaluation = evaluate(*run_with(np.arange(400) % 5 > 0))
    for name in ("detection_rate", "recall", "map"):
        assert evaluation.intervals[name] == pytest.approx((0.76, 0.84), abs=0.012)
    assert wilson_interval(1, 20) == pytest.approx((0.8389, 1), abs=1e-4)


def test_pairing_shows_a_change_that_two_separate_intervals_would_hide():
    images = np.arange(400)
    first, second = run_with(images < 200), run_with(images < 210)
    before, after, low, high = compare(first, second)["detection_rate"]
    assert (before, after) == (0.5, 0.525) and 0 < low < 0.025 < high < 0.05
    assert all(change.low == change.high == 0 for change in compare(first, first).values())

    # As many are right, but others.
    change = compare(first, run_with(images >= 190))["detection_rate"]
    assert change.low < 0 < change.high


def test_different_data_is_told_from_a_different_size():
    manifest = run_with(np.ones(5, dtype=bool)).manifest
    doubled = replace(manifest, truth=replace(manifest.truth, boxes=manifest.truth.boxes * 2))
    assert data_differences(manifest, replace(doubled, image_size=400)) == []
    assert data_differences(manifest, doubled) == ["the true boxes differ"]
    assert data_differences(manifest, replace(manifest, classes=["dog"])) == ["the classes differ"]
    fewer = run_with(np.ones(3, dtype=bool)).manifest
    assert data_differences(manifest, fewer) == ["5 and 3 images, 3 shared"]

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.test_evaluation import BUS, CAT, LEFT, RIGHT, manifest_of, random_case, scored
from yolo.core.boxes import Detections, Truth
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, wilson_interval
from yolo.evaluation.comparison import Scored, compare, data_differences
from yolo.evaluation.comparison_text import Revision, describe
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.matching import match
from yolo.evaluation.rates import count


def repeated(table, picks):
    indices = [np.flatnonzero(table.images == image) for image in picks]
    images = np.repeat(np.arange(len(picks)), list(map(len, indices)))
    return replace(table[np.concatenate(indices)], images=images)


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
    drawn = {name: None if np.isnan(value) else value for name, (value,) in drawn.items()}
    assert drawn == pytest.approx(expected, abs=1e-6)


def test_intervals_have_the_width_of_a_binomial():
    evaluation = evaluate(*run_with(np.arange(400) % 5 > 0))
    for name in ("detection_rate", "recall", "map"):
        assert evaluation.intervals[name] == pytest.approx((0.76, 0.84), abs=0.012)
    assert wilson_interval(1, 20) == pytest.approx((0.8389, 1), abs=1e-4)


def test_pairing_shows_a_change_that_two_separate_intervals_would_hide():
    images = np.arange(400)
    first, second = run_with(images < 200), run_with(images < 210)
    before, after, (low, high) = compare(first, second).metrics["detection_rate"]
    assert (before, after) == (0.5, 0.525) and 0 < low < 0.025 < high < 0.05
    assert {change.interval for change in compare(first, first).metrics.values()} == {(0, 0), None}

    # As many are right, but others.
    low, high = compare(first, run_with(images >= 190)).metrics["detection_rate"].interval
    assert low < 0 < high


def test_different_data_is_told_from_a_different_size():
    manifest = run_with(np.ones(5, dtype=bool)).manifest
    doubled = replace(manifest, truth=replace(manifest.truth, boxes=manifest.truth.boxes * 2))
    assert data_differences(manifest, replace(doubled, sizes=2 * manifest.sizes)) == []
    assert data_differences(manifest, doubled) == ["the true boxes differ"]
    assert data_differences(manifest, replace(manifest, classes=["dog"])) == ["the classes differ"]
    fewer = run_with(np.ones(3, dtype=bool)).manifest
    assert data_differences(manifest, fewer) == ["5 and 3 images, 3 shared"]


FOUND_CAT = [(CAT, LEFT)], [(CAT, LEFT, 0.9)], []
QUIET, ALARM = ([], [], []), ([], [(BUS, LEFT, 0.9)], [])


def described(old, new):
    """With single spaces between the columns."""
    runs = {"old": old, "new": new}
    text = describe(*(Revision(name, {}, "", Scored(*scored(*runs[name]))) for name in runs))
    return re.sub(" +", " ", text)


def test_false_alarms_and_counts_are_compared():
    text = described([FOUND_CAT] * 20 + [ALARM] * 20, [FOUND_CAT] * 20 + [QUIET] * 20)
    assert "\nfalse_alarm_rate 1.000 0.000 -1.000 -1.000 to -1.000 lower\n" in text
    assert "\ndetection_rate 1.000 1.000 +0.000 +0.000 to +0.000 no clear change\n" in text
    assert re.search(r"count_error of old new .*\nbus 0.500 0.000 -0.500 .* lower\ncat 0.000", text)
    assert "unmeasured" not in text and "shared" not in text


@pytest.mark.filterwarnings("error")
def test_a_run_without_backgrounds_is_also_compared_on_the_shared_images():
    everything, shared = described([FOUND_CAT] * 20, [FOUND_CAT] * 20 + [ALARM] * 20).split(
        "on the 20 shared images"
    )
    assert "\nfalse_alarm_rate unmeasured 1.000\nprecision 1.000 0.500 " in everything
    assert "\nprecision 1.000 1.000 +0.000 " in shared
    assert "False alarms are unmeasured in old," in shared


@pytest.mark.filterwarnings("error")
def test_a_comparison_says_what_neither_run_can_measure():
    text = described([FOUND_CAT], [([(CAT, LEFT)], [], [(CAT, RIGHT)])])
    assert "\nfalse_alarm_rate unmeasured unmeasured\nprecision 1.000 undefined\n" in text
    assert "neither has backgrounds" in text and "different data: the ignore regions differ" in text

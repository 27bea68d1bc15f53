import re
from dataclasses import replace

import numpy as np
import pytest

from tests.test_evaluation import BUS, CAT, LEFT, RIGHT, manifest_of, random_case, scored
from yolo.core.boxes import Detections, Truth
from yolo.core.manifest import Snapshot
from yolo.evaluation.average_precision import IOUS
from yolo.evaluation.bootstrap import WeightedMetrics, wilson_interval
from yolo.evaluation.comparison import Scored, compare
from yolo.evaluation.comparison_text import Revision, describe
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.matching import match
from yolo.evaluation.rates import count
from yolo.evaluation.validation_curve import snapshot_map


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


def test_different_labels_are_told_from_a_different_size():
    run = run_with(np.ones(5, dtype=bool))
    manifest = run.manifest

    def against(**changes):
        return compare(run, run._replace(manifest=replace(manifest, **changes)))

    doubled = replace(manifest.truth, boxes=manifest.truth.boxes * 2)
    assert against(truth=doubled, sizes=2 * manifest.sizes).differences == []
    assert against(truth=doubled).differences == ["the true boxes differ"]
    assert against(classes=["dog"]).metrics == {}
    assert against(classes=["feline"], merged_from={"feline": ["Cat"]}).metrics["map"][:2] == (1, 1)
    assert compare(run, run_with(np.ones(3, dtype=bool))).images == 3


def test_pictures_are_paired_by_content_and_only_the_shared_are_judged():
    def with_content(right, hashes):
        run = run_with(np.array(right))
        return run._replace(manifest=replace(run.manifest, source_hashes=list(hashes)))

    # The same names, but other pictures, or the same ones in another order.
    first = with_content([True] * 4 + [False] * 4, "abcdefgh")
    second = with_content([True] * 8 + [False] * 4 + [True] * 4, "stuvwxyzhgfedcba")
    comparison = compare(first, second)
    assert (comparison.images, comparison.metrics["recall"]) == (8, (0.5, 0.5, (0, 0)))
    text = describe(
        Revision("a", {}, first), Revision("b", {}, with_content([True] * 8, "stuvwxyz"))
    )
    assert "8 and 8 images, 0 shared" in text and "no verdict" in text
    assert not re.search("higher|lower|clear change", text)


FOUND_CAT = [(CAT, LEFT)], [(CAT, LEFT, 0.9)], []
QUIET, ALARM = ([], [], []), ([], [(BUS, LEFT, 0.9)], [])


def described(old, new):
    """With single spaces between the columns."""
    runs = {"old": old, "new": new}
    text = describe(*(Revision(name, {}, Scored(*scored(*runs[name]))) for name in runs))
    return re.sub(" +", " ", text)


def test_false_alarms_and_counts_are_compared():
    text = described([FOUND_CAT] * 20 + [ALARM] * 20, [FOUND_CAT] * 20 + [QUIET] * 20)
    assert "\nfalse_alarm_rate 1.000 0.000 -1.000 -1.000 to -1.000 lower\n" in text
    assert "\ndetection_rate 1.000 1.000 +0.000 +0.000 to +0.000 no clear change\n" in text
    assert re.search(r"count_error of old new .*\nbus 0.500 0.000 -0.500 .* lower\ncat 0.000", text)
    assert "unmeasured" not in text and "shared" not in text


@pytest.mark.filterwarnings("error")
def test_a_run_without_backgrounds_is_judged_on_the_shared_images():
    text = described([FOUND_CAT] * 20, [FOUND_CAT] * 20 + [ALARM] * 20)
    shared, own = text.split("each on its own data")
    assert "\nfalse_alarm_rate unmeasured 1.000\nprecision 1.000 0.500\n" in own
    assert "\nprecision 1.000 1.000 +0.000 " in shared
    assert "20 and 40 images, 20 shared" in own and "lower" not in text


def test_a_class_that_got_worse_shows_while_the_mean_stays():
    def image(found):
        return [(CAT, LEFT), (BUS, RIGHT)], [found], []

    text = described([image((CAT, LEFT, 0.9))] * 8, [image((BUS, RIGHT, 0.9))] * 8)
    assert "\nmap 0.500 0.500 +0.000 +0.000 to +0.000 no clear change\n" in text
    assert "\ncat 1.000 0.000 -1.000 -1.000 to -1.000 lower\nbus 0.000 1.000 +1.000 " in text
    few = described([image((CAT, LEFT, 0.9))] * 3, [image((BUS, RIGHT, 0.9))] * 3)
    assert "\ncat 1.000 0.000 -1.000 too few images\n" in few and "lower" not in few


def test_a_class_is_not_scored_where_it_is_unlabelled():
    found_bus = [(BUS, LEFT)], [(BUS, LEFT, 0.5)], []
    also_bus = [(CAT, LEFT)], [(CAT, LEFT, 0.9), (BUS, RIGHT, 0.8)], []
    manifest, detections, _ = run = scored(found_bus, also_bus, ALARM, QUIET, ALARM)
    assert evaluate(*run).classes[BUS].scores.map == 0.25

    unlabelled = np.zeros_like(manifest.unlabelled)
    unlabelled[[1, 2], BUS] = True
    manifest = replace(manifest, unlabelled=unlabelled)
    result = evaluate(manifest, detections, 0.25)
    bus = result.classes[BUS].scores
    assert (bus.map, bus.precision, bus.false_alarm_rate, bus.count_error) == (0.5, 0.5, 0.5, 1 / 3)
    assert (result.overall.detection_rate, result.confusion[-1][BUS]) == (1, 1)
    assert snapshot_map(manifest, Snapshot(1, 5, detections))[0] == result.overall.map
    # What either run leaves unlabelled counts for neither.
    changes = compare(Scored(*run), Scored(manifest, detections, 0.25)).metrics
    assert changes["precision"][:2] == (2 / 3, 2 / 3)


@pytest.mark.filterwarnings("error")
def test_a_comparison_says_what_neither_run_can_measure():
    text = described([FOUND_CAT], [([(CAT, LEFT)], [], [(CAT, RIGHT)])])
    assert "\nfalse_alarm_rate unmeasured unmeasured\nprecision 1.000 undefined\n" in text
    assert "no shared image is a background" in text and "the ignore regions differ" in text

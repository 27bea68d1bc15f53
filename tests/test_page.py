"""The report in headless Chromium."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.test_figures import run_with
from yolo.boxes import Detections, Truth
from yolo.evaluation.evaluate import evaluate
from yolo.figures import explorer
from yolo.figures.report import write_figures, write_page

NAMES = ["</script><b>", "bus"]
BOX = [10, 10, 60, 60]
# Every image has one object, of the first class. Here are the image, label, box and score found.
FOUND = [
    (0, 0, BOX, 0.9),
    (0, 0, [12, 10, 60, 60], 0.4),  # a duplicate
    (1, 1, BOX, 0.8),  # a wrong class
    (2, 0, [10, 10, 30, 60], 0.7),  # a poor box
    (3, 0, BOX, 0.6),
    (3, 0, [80, 80, 120, 120], 0.3),  # false alarms
    (4, 1, [80, 80, 120, 120], 0.95),
    (4, 0, BOX, 0.2),
    *((image, 0, BOX, 0.99) for image in range(6, 12)),
]
THRESHOLD = 0.255


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def run(sample, tmp_path_factory):
    images = np.arange(12)
    truth = Truth(images, 0 * images, np.array([BOX] * 12, dtype=float), images < 0)
    val = replace(sample.val, classes=NAMES, truth=truth)
    found = Detections(*map(np.array, zip(*FOUND, strict=True)))
    evaluation = evaluate(val, found, THRESHOLD)
    run = replace(run_with(sample, NAMES), val=val, detections=found, evaluation=evaluation)
    write_figures(run, figures := tmp_path_factory.mktemp("figures"))
    return run, figures


@pytest.fixture
def opened(browser, run, tmp_path):
    """The page alone in a folder. It must load nothing else, and raise no error."""
    page, events = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def load():
        write_page(run[0], tmp_path / "index.html", tmp_path / "figures")
        shutil.rmtree(tmp_path / "figures")
        page.goto((tmp_path / "index.html").as_uri())
        return page

    shutil.copytree(run[1], tmp_path / "figures")
    yield load
    page.close()
    assert [event for event in events if not str(event).startswith("data:")] == [
        (tmp_path / "index.html").as_uri()
    ]


def counts(page):
    """Missed, false alarm, wrong class, poor box, duplicate."""
    stated = list(map(int, page.locator(".count").all_inner_texts()))
    assert stated == [kind.locator(".card").count() for kind in page.locator(".kind").all()]
    return stated


def assert_shows(page, evaluation):
    for key, value in evaluation.metrics().items():
        assert page.locator(f"#{key}").inner_text() == f"{value:.3f}"


def test_the_slider_moves_the_rates_and_the_gallery(opened, run):
    page, run = opened(), run[0]
    assert_shows(page, run.evaluation)
    interval = page.get_by_text("{:.3f} to {:.3f}".format(*run.evaluation.intervals["recall"]))
    assert interval.first.is_visible()
    assert counts(page) == [2, 2, 1, 1, 1]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")

    for threshold, expected in ((0.2, [1, 2, 1, 1, 1]), (0.75, [4, 1, 1, 0, 0])):
        page.locator("#threshold").fill(str(threshold))
        assert_shows(page, evaluate(run.val, run.detections, threshold))
        assert counts(page) == expected
    assert not page.locator(".at-threshold").first.is_visible()
    page.locator("#threshold").press("ArrowRight")
    assert page.locator("#current").inner_text() == "0.76"
    page.locator("#reset").click()
    assert_shows(page, run.evaluation)


def test_the_confident_come_first_and_a_class_filters(opened):
    page = opened()
    assert page.locator("figcaption b").all_inner_texts()[:5] == [
        f"{NAMES[0]}, not seen",
        f"{NAMES[0]}, best score 0.20",
        "bus 0.95",
        f"{NAMES[0]} 0.30",
        f"bus 0.80, labelled {NAMES[0]}",
    ]
    page.locator("#class").select_option(label="bus")
    assert counts(page) == [0, 1, 1, 0, 0]
    page.locator("#class").select_option(label=NAMES[0])
    assert counts(page) == [2, 1, 1, 1, 1]

    page.locator("#threshold").fill("0.98")
    assert page.locator(".card").count() == 5
    page.get_by_text("Show more").first.click()
    assert counts(page) == [6, 0, 0, 0, 0]


def test_counts_stay_whole_when_pictures_are_left_out(opened, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_PICTURES", 1)
    page = opened()
    assert page.locator(".count").all_inner_texts() == ["2", "2", "1", "1", "1"]
    assert page.get_by_text("more are in pictures that this page leaves out").count() >= 3

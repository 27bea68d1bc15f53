"""The report in headless Chromium."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.test_figures import run_with
from yolo.core.boxes import Detections, Truth
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.summary import format_metric
from yolo.report import explorer
from yolo.report.report import write_figures, write_page

NAMES = ["</script><b>", "bus"]
BOX = [10, 10, 60, 60]
CORNER = [80, 80, 120, 120]
PHONE = {"width": 390, "height": 800}
# Images 0 to 11 have one object, of the first class. A detection is (image, label, box, score).
FOUND = [
    (0, 0, BOX, 0.9),
    (0, 0, [12, 10, 60, 60], 0.4),  # a duplicate
    (1, 1, BOX, 0.8),  # a wrong class
    (2, 0, [10, 10, 30, 60], 0.7),  # a poor box
    (3, 0, BOX, 0.6),
    (3, 0, CORNER, 0.3),  # false alarms
    (4, 1, CORNER, 0.95),
    (4, 0, BOX, 0.2),
    *((image, 0, BOX, 0.99) for image in range(6, 12)),
]
TRUE = [(image, 0, BOX, False) for image in range(12)]
THRESHOLD = 0.255


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def table(kind, entries):
    images, labels, boxes, last = ([entry[i] for entry in entries] for i in range(4))
    boxes = np.array(boxes, dtype=float).reshape(-1, 4)
    return kind(np.array(images, dtype=int), np.array(labels, dtype=int), boxes, np.array(last))


@pytest.fixture(scope="module")
def make_run(sample):
    """`true` are (image, label, box, ignored). The images are called `photo-0.jpg` and so on."""

    def make(true=TRUE, found=FOUND, images=12, names=NAMES):
        val = replace(
            sample.val,
            classes=names,
            files=sample.val.files[:1] * images,
            source_names=[f"photo-{image}.jpg" for image in range(images)],
            truth=table(Truth, true),
        )
        detections = table(Detections, found)
        evaluation = evaluate(val, detections, THRESHOLD)
        return replace(
            run_with(sample, names), val=val, detections=detections, evaluation=evaluation
        )

    return make


@pytest.fixture(scope="module")
def figures(make_run, tmp_path_factory):
    """Drawn once, from a run that has every figure."""
    run = make_run(found=[*FOUND, (12, 0, BOX, 0.9)], images=13)
    write_figures(run, folder := tmp_path_factory.mktemp("figures"))
    return folder


@pytest.fixture
def opened(browser, make_run, figures, tmp_path):
    """The page alone in a folder. It must load nothing else, and raise no error."""
    page, events, file = browser.new_page(offline=True), [], tmp_path / "index.html"
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: events.append(error))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def load(run=None):
        write_page(run or make_run(), file, figures)
        page.goto(file.as_uri())
        return page

    yield load
    page.close()
    assert {event for event in events if not str(event).startswith("data:")} == {file.as_uri()}


def counts(page):
    """Missed, false alarm, wrong class, poor box, duplicate."""
    stated = list(map(int, page.locator(".count").all_inner_texts()))
    assert stated == [kind.locator(".card").count() for kind in page.locator(".kind").all()]
    return stated


def assert_shows(page, evaluation):
    for key in evaluation.metrics():
        expect(page.locator(f"#{key}")).to_have_text(
            format_metric(key, getattr(evaluation.overall, key))
        )


def class_table(page):
    """The rows that are shown, by class and metric."""
    return page.locator("#classes tbody tr:visible").evaluate_all(
        """(rows) => Object.fromEntries(rows.map(({ cells: [name, ...cells] }) => [
            name.innerText,
            Object.fromEntries(cells.map((cell) => [cell.dataset.metric, cell.innerText])),
        ]))"""
    )


def positions(cards):
    return cards.evaluate_all(
        "(cards) => cards.map((card) => card.getBoundingClientRect().toJSON())"
    )


def is_on_top(locator):
    """Whether its middle is in the window, with nothing over it."""
    return locator.evaluate(
        """(node) => { const { x, y, width, height } = node.getBoundingClientRect();
            return node.contains(document.elementFromPoint(x + width / 2, y + height / 2)); }"""
    )


def test_the_slider_moves_the_rates_and_the_gallery(opened, make_run):
    page = opened(run := make_run())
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
    monkeypatch.setattr(explorer, "MAX_PICTURES", 1)
    page = opened()
    assert page.locator(".count").all_inner_texts() == ["2", "2", "1", "1", "1"]
    assert page.get_by_text("more are in pictures that this page leaves out").count() >= 3


def test_the_top_says_what_the_figures_count_and_what_they_are_about(opened, make_run):
    true = [*TRUE[:11], (11, 1, CORNER, False)]
    run = make_run(true, [*FOUND, (12, 1, BOX, 0.5)], images=16)
    classes = [{"kept": 12, "under_cutoff": 7, "crowds": 1}]
    run.data_summary["splits"][-1] |= {"classes": classes, "backgrounds_left_out": 3}
    page = opened(run)

    def metric(key):
        return page.locator(".metric", has=page.locator(f"#{key}")).inner_text()

    assert "Of the 12 images that hold an object" in metric("detection_rate")
    assert "Objects found" in metric("recall")
    assert re.search(
        r"0\.250\s+0\.046 to 0\.699\s+Of the 4 backgrounds", metric("false_alarm_rate")
    )
    findings = page.locator("#findings").inner_text()
    for text in (
        "The weakest class is bus, with map 0.000 on 1 object.",
        "leaves 7 of this split's 19 labelled objects unscored",
        "marks 1 crowd in",
        "leaves 3 more backgrounds unscored",
    ):
        assert text in findings
    ((sha256, command),) = run.checksums.values()
    assert sha256[:12] in page.locator("#subject").inner_text()
    assert page.locator(".checksums code").all_inner_texts() == [sha256, command]
    assert page.get_by_alt_text("False alarms on backgrounds").is_visible()
    assert page.get_by_text("measured on a fixed sample of 9 images").is_visible()


def test_without_detections_or_backgrounds_no_figure_is_made_up(opened, make_run):
    page = opened(make_run(found=[]))
    assert page.locator("#precision").inner_text() == "undefined"
    assert page.locator("#false_alarm_rate").inner_text() == "unmeasured"
    assert page.locator("#precision + small, #false_alarm_rate + small").count() == 0
    assert "False alarms are unmeasured" in page.locator("#findings").inner_text()
    scores = class_table(page)[NAMES[0]]
    assert (scores["precision"], scores["recall"]) == ("undefined", "0.000")


def test_ignore_regions_are_drawn_and_named(opened, make_run):
    true = [(0, 0, BOX, False), (0, 1, CORNER, True), (1, 1, CORNER, True), (2, 1, CORNER, True)]
    found = [
        (0, 0, BOX, 0.9),
        (0, 1, [90, 90, 100, 100], 0.9),  # inside the crowd: no mistake
        (0, 0, CORNER, 0.8),
        (1, 1, [60, 60, 125, 125], 0.7),
        (2, 1, CORNER, 0.9),
    ]
    page = opened(make_run(true, found, images=3, names=["cat", "pizza"]))
    assert counts(page) == [0, 2, 0, 0, 0]
    assert page.locator("figcaption b, figcaption .truth").all_inner_texts() == [
        "cat 0.80, on an ignored pizza",
        "Holds 1 cat. Ignored: 1 pizza.",
        "pizza 0.70, less than half on an ignored pizza",
        "A background. Ignored: 1 pizza.",
    ]
    card = page.locator(".card").first
    assert card.locator(".tag:visible").all_inner_texts() == ["ignored pizza", "cat"]
    region, frame = (card.locator(part).bounding_box() for part in (".box.ignored", ".frame"))
    assert (region["x"] - frame["x"]) / frame["width"] == pytest.approx(80 / 128, abs=0.01)


def test_the_page_says_why_the_matrix_has_more_missed_than_the_gallery(opened):
    text = opened().locator("#confusion").inner_text()
    assert "last column holds 3 objects" in text and "gallery lists 2 as missed" in text
    assert "only a poor box" in text


def test_a_triple_click_selects_that_name_and_moves_nothing(opened):
    page = opened()
    page.locator("#threshold").fill("0.98")
    cards = page.locator(".card")
    cards.last.scroll_into_view_if_needed()
    before, name = positions(cards), cards.last.locator(".name")
    name.click(click_count=3)
    assert page.evaluate("getSelection().toString()").strip() == name.inner_text()
    assert positions(cards) == before and not page.locator("dialog").is_visible()


@pytest.mark.parametrize("size", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "desktop"])
def test_a_card_is_enlarged_in_view_by_keyboard_or_mouse(size, opened):
    page = opened()
    page.set_viewport_size(size)
    card, dialog = page.locator(".card").first, page.locator("dialog")
    page.locator("#classes").focus()
    page.keyboard.press("Tab")
    expect(card.locator("button")).to_be_focused()
    before = positions(page.locator(".card"))
    page.keyboard.press("Enter")
    assert dialog.locator(".name").inner_text() == card.locator(".name").inner_text()
    expect(dialog.locator("figure")).to_be_in_viewport(ratio=0.99)
    assert dialog.locator(".frame").bounding_box()["width"] > 1.8 * before[0]["width"]
    page.keyboard.press("Escape")
    expect(card.locator("button")).to_be_focused()
    assert not dialog.is_visible() and positions(page.locator(".card")) == before

    card.locator("button").dblclick()
    assert dialog.is_visible()
    page.mouse.click(2, 2)
    assert not dialog.is_visible()


def test_after_back_the_figures_are_those_of_the_controls(opened, make_run):
    page = opened(run := make_run())
    page.locator("#threshold").fill("0.75")
    page.locator("#class").select_option(label="bus")
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert_shows(page, evaluate(run.val, run.detections, 0.75))
    assert (
        page.locator("#threshold").input_value() == page.locator("#current").inner_text() == "0.75"
    )
    assert counts(page) == [0, 1, 1, 0, 0] and list(class_table(page)) == ["bus"]


def test_the_class_table_follows_the_slider_and_the_menu(opened):
    page = opened()
    assert [scores["detections"] for scores in class_table(page).values()] == ["11", "2"]
    page.locator("#threshold").fill("0.98")
    first, bus = class_table(page).values()
    assert (first["recall"], first["count_error"], first["count_bias"]) == (
        "0.500",
        "0.500",
        "-0.500",
    )
    assert (first["precision"], bus["precision"]) == ("1.000", "undefined")
    assert page.get_by_role("heading", name="Classes at threshold 0.98").is_visible()
    page.locator("#class").select_option(label="bus")
    assert list(class_table(page)) == ["bus"]


def test_80_long_names_stay_beside_their_scores_on_a_phone(opened, make_run):
    names = [f"a_very_long_name_of_a_class_without_a_single_space_{label}" for label in range(80)]
    true = [(label // 20, label, BOX, False) for label in range(80)]
    page = opened(make_run(true, [(0, 79, BOX, 0.9), (3, 78, BOX, 0.9)], images=5, names=names))
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    row = page.locator("#classes tbody tr").nth(40)
    for cell in row.locator("td").all():
        cell.evaluate("(cell) => cell.scrollIntoView({ block: 'center', inline: 'end' })")
        assert is_on_top(cell) and is_on_top(row.locator("th"))
    assert is_on_top(page.locator("#classes thead th").last)
    assert page.locator(".card .truth").first.inner_text().endswith(", 17 more.")


def test_150_small_objects_a_picture_can_be_read(opened, make_run):
    boxes = [[x, y, x + 5, y + 5] for x in range(2, 122, 8) for y in range(2, 122, 12)]
    true = [(image, 0, box, False) for image in range(2) for box in boxes]
    found = [(image, 0, box, 0.9) for image in range(2) for box in boxes[3:]]
    page = opened(make_run(true, found, images=2, names=["apple"]))
    findings = page.locator("#findings").inner_text()
    assert "crowded (150 objects each)" in findings and "map counts every detection" in findings
    assert [page.locator(key).inner_text() for key in ("#recall", "#count_error")] == [
        "0.980",
        "3.000",
    ]
    card = page.locator(".card").first
    assert card.locator(".truth").inner_text() == "Holds 150 apple. Zoomed in."
    assert card.locator(".box.missed").bounding_box()["width"] > 25
    assert card.locator(".tag").all_inner_texts() == ["apple"]
    card.locator("button").click()
    assert page.locator("dialog .box.true").count() == 150

    page.keyboard.press("Escape")
    page.get_by_text("Show more").first.press("Enter")
    expect(page.locator(".card button").nth(5)).to_be_focused()


def test_thresholds_by_class_are_the_start_and_the_slider_sets_one_for_all(opened, make_run):
    run = make_run()
    by_class = evaluate(run.val, run.detections, {NAMES[0]: 0.35, "bus": 0.9})
    page = opened(replace(run, evaluation=by_class))
    for _ in range(2):
        assert_shows(page, by_class)
        assert (
            counts(page) == [3, 1, 0, 1, 1] and page.locator("#current").inner_text() == "by class"
        )
        page.locator("#threshold").fill("0.2")
        assert_shows(page, evaluate(run.val, run.detections, 0.2))
        assert counts(page) == [1, 2, 1, 1, 1] and not page.locator("#by-class").is_checked()
        page.locator("#reset").click()

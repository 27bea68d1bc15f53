import csv
import json
from base64 import b64encode
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from yolo.anchors import Grid
from yolo.boxes import Detections
from yolo.data.areas import read_areas
from yolo.evaluation.evaluate import evaluate
from yolo.figures.charts import precision_recall_chart
from yolo.figures.galleries import gallery
from yolo.figures.report import Run, write_figures, write_page
from yolo.models.spec import ModelSpec
from yolo.params import Params
from yolo.tables import write_csv

ODD_NAMES = ["<b>", "=1+1", "a/b", "$\\x$", "no", "_first", "猫"]


def run_with(sample, names, found=slice(None)):
    def renamed(manifest):
        truth = replace(manifest.truth, labels=np.arange(len(manifest.truth)) % len(names))
        return replace(manifest, classes=names, truth=truth)

    train, val = renamed(sample.train), renamed(sample.val)
    truth = val.truth[found]
    detections = Detections(truth.images, truth.labels, truth.boxes + 3, np.full(len(truth), 0.9))
    return Run(
        params=Params(data={"classes": names}),
        data_summary=json.loads(sample.summary.to_json()),
        train=train,
        val=val,
        areas=read_areas(sample.output),
        model=ModelSpec(
            classes=names,
            image_size=128,
            preprocessing={"mean": [0] * 3, "std": [1] * 3},
            params={},
            grids=[Grid(cell=32, anchors=[(40, 50)])],
        ),
        losses={"epoch": [1], "total": [2]},
        detections=detections,
        evaluation=evaluate(val, detections, 0.25),
    )


@pytest.mark.parametrize(
    ("names", "found"),
    [(["one"], slice(0)), (ODD_NAMES, slice(None)), ([f"c{n}" for n in range(80)], slice(9))],
    ids=["one class, no detections", "odd names", "80 classes"],
)
def test_the_page_shows_every_figure(names, found, sample, tmp_path):
    run = run_with(sample, names, found)
    write_figures(run, tmp_path / "figures")
    write_page(run, tmp_path / "index.html", tmp_path / "figures")
    page, figures = (tmp_path / "index.html").read_text(), list((tmp_path / "figures").iterdir())
    assert len(figures) == page.count("<img") == 8
    for figure in figures:
        assert f';base64,{b64encode(figure.read_bytes()).decode()}"' in page
        width, height = Image.open(figure).size
        assert 1 / 4 < width / height < 4
    assert "The data is synthetic" in page


def test_odd_class_names_stay_text(sample, tmp_path):
    run = run_with(sample, ODD_NAMES)
    write_figures(run, tmp_path / "figures")
    write_page(run, tmp_path / "index.html", tmp_path / "figures")
    assert "<td>&lt;b&gt;</td>" in (tmp_path / "index.html").read_text()

    write_csv(tmp_path / "classes.csv", run.evaluation.tables()["classes"])
    rows = csv.DictReader((tmp_path / "classes.csv").read_text().splitlines())
    assert [row["class"] for row in rows] == ["<b>", "'=1+1", *ODD_NAMES[2:]]

    texts = precision_recall_chart(run.evaluation).axes[0].get_legend().get_texts()
    assert {text.get_text().split()[0] for text in texts} == {*ODD_NAMES, "mean"}
    assert not any(text.get_parse_math() for text in texts)


def test_a_gallery_draws_truth_green_and_detections_red(sample):
    run = run_with(sample, ["one"])

    def colours(among, detections):
        sheet = gallery("title", run.val, 3, np.full(len(run.val.files), among), detections)
        pixels = np.asarray(sheet).reshape(-1, 3)
        return [(pixels == rgb).all(axis=1).sum() > 500 for rgb in ((18, 163, 58), (224, 32, 32))]

    assert colours(True, run.detections) == [True, True]
    assert colours(True, None) == [True, False]
    assert colours(False, run.detections) == [False, False]


def test_a_name_cannot_end_the_script_of_a_dvc_plot(tmp_path):
    write_csv(tmp_path / "table.csv", [{"class": "a</SCRIPT><b>"}])
    assert (tmp_path / "table.csv").read_text() == "class\na< /SCRIPT><b>\n"

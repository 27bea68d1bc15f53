import csv
import json
import subprocess
import sys
from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image

from tests.test_evaluation import BUS, CAT, LEFT, scored
from yolo.core.anchors import Grid
from yolo.core.boxes import Detections
from yolo.core.spec import ModelSpec
from yolo.data.areas import read_areas
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.tables import tables
from yolo.params import Params
from yolo.report.charts import precision_recall_chart, threshold_chart
from yolo.report.checksums import checksum
from yolo.report.galleries import class_rows, false_alarm_rows, gallery
from yolo.report.report import Run, write_figures, write_page
from yolo.report.style import figure_style
from yolo.report.training_charts import validation_chart
from yolo.utils.tables import write_csv

ODD_NAMES = ["<b>", "=1+1", "a/b", "$\\x$", "no", "_first", "猫"]
VALIDATION = {"epoch": [0.5, 1], "images": [9, 9], "map": [0.2, 0.4], "map50": [0.5, 0.7]}


def run_with(sample, names, found=slice(None)):
    def renamed(manifest):
        truth = replace(manifest.truth, labels=np.cumsum(~manifest.truth.crowds) % len(names))
        return replace(manifest, classes=names, truth=truth)

    train, val = renamed(sample.train), renamed(sample.val)
    truth = val.truth.objects[found]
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
        validation=VALIDATION,
        detections=detections,
        evaluation=evaluate(val, detections, 0.25),
        checksums={"scored images and labels": checksum(val.folder)},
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
    assert len(figures) == page.count("<img") == 10
    for figure in figures:
        assert f';base64,{b64encode(figure.read_bytes()).decode()}"' in page
        width, height = Image.open(figure).size
        assert 1 / 4 < width / height < 4
    assert "The data is synthetic" in page


def test_odd_class_names_stay_text(sample, tmp_path):
    run = run_with(sample, ODD_NAMES)
    write_figures(run, tmp_path / "figures")
    write_page(run, tmp_path / "index.html", tmp_path / "figures")
    assert "<div>&lt;b&gt;</div>" in (tmp_path / "index.html").read_text()

    write_csv(tmp_path / "classes.csv", tables(run.evaluation)["classes"])
    rows = csv.DictReader((tmp_path / "classes.csv").read_text().splitlines())
    assert [row["class"] for row in rows] == ["<b>", "'=1+1", *ODD_NAMES[2:]]

    with figure_style():
        texts = precision_recall_chart(run.evaluation).axes[0].get_legend().get_texts()
    assert {text.get_text().split()[0] for text in texts} == {*ODD_NAMES, "mean"}
    assert not any(text.get_parse_math() for text in texts)


def test_a_gallery_draws_truth_green_detections_red_and_ignore_regions_violet(sample):
    run = run_with(sample, ["one"])

    def colours(manifest, selected, detections):
        rows = class_rows(manifest, np.full(len(manifest.files), selected))
        pixels = np.asarray(gallery("title", manifest, rows, 6, detections)).reshape(-1, 3)
        wanted = (18, 163, 58), (224, 32, 32), (155, 48, 217)
        return [(pixels == rgb).all(axis=1).sum() > 500 for rgb in wanted]

    assert colours(run.val, True, run.detections) == [True, True, True]
    assert colours(replace(run.val, truth=run.val.truth.objects), True, None) == [
        True,
        False,
        False,
    ]
    assert colours(run.val, False, run.detections) == [False, False, False]


def test_the_gallery_of_false_alarms_has_the_backgrounds_of_each_class_surest_first():
    manifest, detections, _ = scored(
        ([(CAT, LEFT)], [(CAT, LEFT, 0.9), (BUS, LEFT, 0.9)], []),
        ([], [(BUS, LEFT, 0.5)], []),
        ([], [(BUS, LEFT, 0.8), (BUS, LEFT, 0.3)], []),
        ([], [], []),
    )
    assert false_alarm_rows(manifest, detections) == [(BUS, "bus: 2 of 3 backgrounds", [2, 1])]


def test_the_sweep_leaves_a_gap_where_precision_is_undefined():
    evaluation = evaluate(*scored(([(CAT, LEFT)], [(CAT, LEFT, 0.5)], []), ([], [], [])))
    lines = {
        line.get_label(): line.get_ydata() for line in threshold_chart(evaluation).axes[0].lines
    }
    assert lines["precision"][49] == 1 and np.isnan(lines["precision"][50:]).all()
    assert set(lines["false_alarm_rate"]) == {0}


def test_the_validation_curve_is_drawn_or_said_to_be_missing():
    line = validation_chart(VALIDATION, False).axes[0].lines[0]
    assert line.get_xydata().tolist() == [[0.5, 0.2], [1, 0.4]]
    empty = validation_chart({name: [] for name in VALIDATION}, False)
    assert "Not measured" in empty.texts[-1].get_text()


def test_importing_leaves_matplotlibs_settings_alone():
    code = (
        "import matplotlib; matplotlib.rcParams['font.size'] = 33; import yolo.report.report;"
        "print(*(matplotlib.rcParams[key] for key in ('font.size', 'text.parse_math')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "33.0 True\n"


def test_the_hosts_settings_neither_change_nor_reach_the_figures(sample, tmp_path, capsys):
    run = run_with(sample, ["one"])
    write_figures(run, tmp_path / "plain")
    with matplotlib.rc_context({"font.size": 33, "savefig.dpi": 20}):
        before = matplotlib.rcParams.copy()
        write_figures(run, tmp_path / "styled")
        assert matplotlib.rcParams.copy() == before
    for file in (tmp_path / "plain").iterdir():
        assert file.read_bytes() == (tmp_path / "styled" / file.name).read_bytes()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["val", "val/instances_val.json"])
def test_a_checksum_is_what_its_command_prints(name, sample, monkeypatch):
    monkeypatch.chdir(sample.output)
    sha256, command = checksum(Path(name))
    assert subprocess.check_output(command, shell=True, text=True).split()[0] == sha256


def test_a_name_cannot_end_the_script_of_a_dvc_plot(tmp_path):
    write_csv(tmp_path / "table.csv", [{"class": "a</SCRIPT><b>"}])
    assert (tmp_path / "table.csv").read_text() == "class\na< /SCRIPT><b>\n"

import json

import pytest

from tests.pipeline.conftest import STAGES, new_repo
from tests.test_evaluation import pycocotools_map
from yolo.params import Params


def test_status_is_clean_after_a_run(repo):
    assert repo.json("status") == {}
    assert repo.repro() == []
    assert repo.run("git", "status", "--porcelain") == ""


def test_two_clean_runs_give_the_same_bytes(finished, warm, tmp_path):
    other = new_repo(tmp_path / "elsewhere", warm)
    assert other.repro() == STAGES
    assert other.outputs() == finished.outputs()
    assert (other.root / "dvc.lock").read_text() == (finished.root / "dvc.lock").read_text()


def test_the_map_in_the_metrics_is_pycocotools(finished):
    metrics = json.loads((finished.root / "metrics/detection.json").read_text())
    assert list(metrics) == [
        *("detection_rate", "localized_rate", "false_alarm_rate", "precision", "recall"),
        *("map", "map50"),
    ]
    files = finished.root / "data/extracted/val", finished.root / "reports/detections.json"
    assert [metrics["map"], metrics["map50"]] == pytest.approx(pycocotools_map(*files), abs=1e-6)


@pytest.mark.parametrize(
    ("key", "value", "stages"),
    [
        ("data.min_area", 1000, STAGES),
        ("data.val_split", "test", ["extract", "detect", "evaluate", "plot"]),
        ("model.anchors", [2, "1/2"], STAGES[1:]),
        ("model.grid_size", [8, 16], STAGES[1:]),
        ("train.seed", 1, STAGES[1:]),
        ("detect.nms_iou", 0.05, STAGES[2:]),
        ("evaluate.threshold", 0.01, ["evaluate", "plot", "export"]),
        ("plot.examples", 1, ["plot"]),
    ],
)
def test_a_param_reruns_its_stages_and_going_back_reruns_none(key, value, stages, repo, finished):
    if key == "data.min_area":  # a cutoff changes nothing until it removes a box
        for labels in (repo.root / "data/photos/annotations").iterdir():
            labels.write_text(labels.read_text().replace('"area": 1200', '"area": 900', 1))
        assert repo.repro() == STAGES[:-2]  # the same model needs no new export
    before = repo.outputs()
    repo.set({key: value})
    assert repo.repro() == stages
    repo.run("git", "checkout", "params.yaml")
    assert repo.repro() == []
    assert repo.outputs() == before


def test_every_param_is_watched_by_its_own_stage_and_the_page(repo):
    owners = {"data": "extract", "model": "train"}
    sections = Params().model_dump()
    # These two are paths, which must exist.
    paths = {"data.source": "data/sample.yaml", "model.files": "stages"}
    for section, values in sections.items():
        repo.set({f"{section}.{key}": paths.get(f"{section}.{key}", "changed") for key in values})
        also = {"plot", {"detect": "trace", "evaluate": "export"}.get(section, "plot")}
        assert set(repo.json("status")) == {owners.get(section, section), *also}
        changed = repo.json("params", "diff")["params.yaml"]
        assert {f"{section}.{key}" for key in values} <= set(changed)
        repo.run("git", "checkout", "params.yaml")


def test_editing_one_label_reruns_extract(repo):
    labels = repo.root / "data/photos/annotations/instances_val.json"
    labels.write_text(labels.read_text().replace("[10, 10,", "[12, 10,", 1))
    assert repo.repro() == ["extract", "detect", "evaluate", "plot"]


def test_a_new_file_among_the_weights_reruns_train(repo):
    (repo.root / "weights/start.safetensors").write_bytes(b"new")
    assert list(repo.json("status")) == ["train"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evaluate.treshold": 0.5, "train.seed": 1}, "evaluate.treshold: unknown key"),
        ({"trian.epochs": 3}, "trian: unknown key"),
        ({"train.epochs": "many"}, "train.epochs: should be"),
        ({"model.grid_size": 48}, "model.grid_size: 48 does not divide"),
        ({"data.source": "data/absent"}, "data/absent"),
    ],
)
def test_a_bad_param_stops_the_run_with_one_line(changes, message, repo):
    repo.set(changes)
    output = repo.run("dvc", "repro", check=False)
    assert message in output and "Traceback" not in output and "Training on" not in output

import re

import pytest

from tests.conftest import ROOT
from tests.datasets import write
from yolo.config.settings import load_settings
from yolo.errors import UserError
from yolo.params import Params, load_params


@pytest.fixture
def load(tmp_path):
    return lambda content: load_params(write(tmp_path / "params.yaml", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_schema_has_the_defaults_of_params_yaml(encoding, newline, load):
    text = (ROOT / "params.yaml").read_text().replace("\n", newline)
    assert load(text.encode(encoding)) == Params()


def test_values_mean_what_dvc_shows(load):
    params = load(
        "data: {classes: [no, 1.5, on], min_area: 4e4, keep_empty: True}\n"
        "train: {learning_rate: 1e-05}\nmodel: {pretrained: no}"
    )
    assert params.data.classes == ["no", "1.5", "on"]
    assert (params.data.min_area, params.train.learning_rate) == (40000, 0.00001)
    assert params.data.keep_empty is True
    assert params.model.pretrained == "no"


@pytest.mark.parametrize(
    ("text", "anchors"),
    [("[2, 1/4]", [2, 0.25]), ("[[10, 20.5]]", [(10, 20.5)]), ("auto", "auto")],
)
def test_anchor_forms(text, anchors, load):
    assert load(f"model: {{anchors: {text}}}").model.anchors == anchors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluate: {treshold: 1}", "evaluate.treshold: unknown key (did you mean evaluate.thr"),
        ("trian: {}", "trian: unknown key"),
        ("train: {epochs: many}", "train.epochs: should be a valid integer"),
        ("train: {epochs: 0}", "train.epochs: 0 only scores a model"),
        ("train: {epochs: -1}", "train.epochs: should be greater than or equal to 0"),
        ("train: {learning_rate: nan}", "train.learning_rate:"),
        ("train: {augment: 3}", "train.augment: expected `key: value`"),
        ("evaluate: {threshold: 25}", "evaluate.threshold:"),
        ("data: {classes: cat}", "data.classes: should be a valid list"),
        ("data: {classes: [cat, ' cat']}", "data.classes: names a class twice"),
        ("data: {keep_empty: no}", "data.keep_empty: should be true or false"),
        ("model: {grid_size: 48}", "model.grid_size: 48 does not divide data.image_size 256"),
        ("model: {grid_size: 4}", "model.grid_size: should be from 8 to 64"),
        ("model: {anchors: [1/0]}", "model.anchors: should be auto"),
        ("model: {anchors: [1, [2, 3]]}", "model.anchors: should be auto"),
        ("model: {anchors: [[2, 3]], grid_size: [8, 16]}", "model.anchors: 2 grids need"),
        ("model: {pretrained: [a]}", "model.pretrained: should be true, false or a file"),
        ("model: {name: yolov8}", "model.name: should be 'yolo', 'skipnet' or 'darknet'"),
        ("model: {backbon: a}", "model.backbon: unknown key (did you mean model.backbone?)"),
        ("model: {cfg: a.cfg}", "params.yaml: model.cfg: with model.name yolo it is not used"),
        ("model: 3", "model: expected `key: value`"),
        ("train: {epoch: auto}", "train.epoch: unknown key"),
        ("data: {backgrounds: -1}", "data.backgrounds: should be greater than or equal to 0"),
        ("detect: {max_detections: 0}", "detect.max_detections: should be auto, or a whole"),
        ("data: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_key(text, message, load):
    with pytest.raises(UserError) as caught:
        load(text)
    assert message in str(caught.value) and "\n" not in str(caught.value)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("YOLO_WORKERS", "0")
    with pytest.raises(UserError, match="YOLO_WORKERS"):
        load_settings()


@pytest.mark.parametrize(
    ("model", "train", "expected"),
    [
        ("yolo", "optimizer: adamw", ("adamw", 0.002, 0.2)),
        ("yolo", "optimizer: adam", ("adam", 0.002, 0.0001)),
        ("darknet", "optimizer: sgd, weight_decay: auto", ("sgd", 0.01, 0.0005)),
        ("yolo", "optimizer: sgd, learning_rate: 0.5, weight_decay: 0.1", ("sgd", 0.5, 0.1)),
        ("skipnet", "optimizer: auto", ("adam", 0.0001, 0)),
        ("skipnet", "optimizer: adamw", ("adamw", 0.0001, 0)),
    ],
)
def test_a_network_or_optimiser_brings_defaults_that_suit_it(model, train, expected, load):
    recipe = load(f"model: {{name: {model}}}\ntrain: {{{train}}}").train
    assert (recipe.optimizer, recipe.learning_rate, recipe.weight_decay) == expected


def test_skipnet_alone_is_its_authors_recipe(load):
    text = (ROOT / "params.yaml").read_text().replace("name: yolo", "name: skipnet")
    recipe = load(text).train
    assert recipe == load("model: {name: skipnet}").train
    assert (recipe.epochs, recipe.batch_size, recipe.schedule, recipe.ema) == (33, 8, "constant", 0)
    assert not any(recipe.augment.model_dump().values())
    assert load(text.replace("flip: auto", "flip: 0.5")).train.augment.flip == 0.5


def test_the_comments_in_params_yaml_give_what_auto_means(load):
    text = re.sub(r"auto # ([\d.]+|muon|cosine).*", r"\1", (ROOT / "params.yaml").read_text())
    assert text.count(": auto") == 2 and load(text) == Params()


def test_darknet_is_not_held_to_another_networks_grid(load):
    assert load("model: {name: darknet}\ndata: {image_size: 80}").data.image_size == 80

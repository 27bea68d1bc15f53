"""A model file is input: a damaged one gets one message, before much is allocated."""

import json
import random
import re

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.darknet_files import CFG, darknet_files, darknet_params
from tests.model.conftest import resized
from yolo import Detector, load_model
from yolo.config.networks.darknet import DarknetParams
from yolo.core.spec import METADATA_KEY, require_spec
from yolo.errors import UserError
from yolo.models.darknet.cfg import Cfg
from yolo.models.darknet.network import Darknet, spec_of

PICTURE = np.zeros((32, 32, 3), np.uint8)
ODD_VALUES = [0, -1, 1, 7, 48, 10**9, 10**30, 0.5, 1e-30, 1e300, float("nan"), True, None]
ODD_VALUES += ["", "auto", "skipnet", "darknet", "resnet18", [], [[]], [0], [[1, 2]], {}, {"a": 1}]


def edited(source, target, edit, tensors=None):
    spec = require_spec(source).model_dump(mode="json")
    edit(spec)
    save_file(tensors or load_file(source), target, {METADATA_KEY: json.dumps(spec)})
    return target


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s["preprocessing"].update(std=[0, 1, 1]), "preprocessing.std.0: should be"),
        (lambda s: s.update(image_size=2**20), "image_size: should be less than or equal to 4096"),
        (lambda s: s["grids"][0].update(anchors=[[1, 1]] * 10**6), "over the limit of 4 MiB"),
        (lambda s: s["grids"][0].update(anchors=[[1, 1]] * 2000), "at most 1024 items"),
        (lambda s: s["grids"][0].update(cell=48), "a cell of 48 does not divide"),
        (lambda s: s["grids"][0].update(cell=4), r"cells of \[4\] are not those of params"),
        (lambda s: s["classes"].append("owl"), r"output.weight is floats \[40, 128\], and should"),
        (lambda s: s["params"].update(backbone="convnext_xxlarge"), "do not fit the network"),
    ],
)
def test_a_false_description_is_named_without_building_it(
    edit, message, learnt, tmp_path, monkeypatch
):
    def register(module, name, weight, original=torch.nn.Module.register_parameter):
        assert weight is None or weight.is_meta
        original(module, name, weight)

    monkeypatch.setattr(torch.nn.Module, "register_parameter", register)
    with pytest.raises(UserError, match=f"bad.safetensors: .*{message}"):
        Detector.load(edited(learnt.weights, tmp_path / "bad.safetensors", edit))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("heads.0.output.weight", torch.nan, "holds NaN"),
        ("backbone.body.conv_stem.weight", torch.inf, "holds NaN or infinity"),
        ("backbone.body.bn1.running_var", -1, "holds a negative variance"),
    ],
)
def test_weights_that_would_find_nothing_are_named(name, value, message, learnt, tmp_path):
    tensors = load_file(learnt.weights)
    tensors[name].view(-1)[3] = value
    with pytest.raises(UserError, match=f"{name} {message}"):
        load_model(edited(learnt.weights, tmp_path / "bad.safetensors", len, tensors))


def test_a_missing_file_is_named(tmp_path):
    cfg, weights, names = darknet_files(tmp_path)
    for files in (
        [tmp_path / "absent"],
        [cfg, tmp_path / "absent", names],
        [cfg, weights, "absent"],
    ):
        with pytest.raises(UserError, match="absent: no such model file"):
            load_model(*files)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"keeps_shape":true', '"keeps_shape":false', r"\d+ x \d+ pixels, but its graph takes"),
        ('["cat","bus","pizza"]', '["cat"]', "metadata disagree"),
        (r', ?"bus", ?"pizza"', "", "finds class [12], which has no name"),
        ('"nms_iou":0.4', '"nms_iou":"x"', "`detect` metadata is damaged"),
    ],
)
def test_onnx_metadata_must_agree_with_its_graph(old, new, message, learnt, sample, tmp_path):
    model = onnx.load(learnt.onnx)
    for entry in model.metadata_props:
        entry.value = re.sub(old if "?" in old else re.escape(old), new, entry.value)
    onnx.save(model, tmp_path / "bad.onnx")
    with pytest.raises(UserError, match=message):
        Detector.load(tmp_path / "bad.onnx")(sample.val.paths)


def test_onnx_weights_with_nan_are_named(learnt, tmp_path):
    model = onnx.load(learnt.onnx)
    for weight in model.graph.initializer:
        if len(weight.dims) > 1 and weight.data_type == onnx.TensorProto.FLOAT:
            weight.raw_data = b"\xff" * len(weight.raw_data)
    onnx.save(model, tmp_path / "bad.onnx")
    with pytest.raises(UserError, match="holds NaN"):
        Detector.load(tmp_path / "bad.onnx")(PICTURE)


def mutate(spec, generator):
    """Replace or delete one value, at any depth."""
    parent, key = spec, generator.choice(list(spec))
    while isinstance(parent[key], dict | list) and parent[key] and generator.random() < 0.8:
        parent = parent[key]
        key = generator.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if generator.random() < 0.15:
        del parent[key]
    else:
        parent[key] = generator.choice(ODD_VALUES)


@pytest.mark.parametrize(("name", "count"), [("yolo", 50), ("skipnet", 30), ("darknet", 150)])
def test_fuzzed_descriptions_run_or_give_a_message(name, count, trained, sample, tmp_path):
    model = darknet_params(*darknet_files(tmp_path)) if name == "darknet" else {"name": name}
    source, _ = trained(model, manifest=resized(sample.train, 64))
    content, generator, refused = source.read_bytes(), random.Random(0), 0
    length = int.from_bytes(content[:8], "little")
    header, room = json.loads(content[8 : 8 + length]), length + 1000
    (path := tmp_path / "fuzzed.safetensors").write_bytes(bytes(8 + room) + content[8 + length :])
    for _ in range(count):
        mutate(spec := json.loads(header["__metadata__"][METADATA_KEY]), generator)
        fuzzed = header | {"__metadata__": {METADATA_KEY: json.dumps(spec, separators=",:")}}
        with path.open("r+b") as file:  # only the header, since SkipNet's weights are large
            text = json.dumps(fuzzed, separators=",:").encode().ljust(room)
            file.write(room.to_bytes(8, "little") + text)
        try:
            assert np.isfinite(Detector.load(path, 0.001)(PICTURE).boxes).all()
        except UserError as error:
            refused += 1
            assert str(error).startswith(str(path)) and len(str(error)) < 600
    assert count / 2 < refused < count


def test_fuzzed_cfgs_run_or_give_a_message():
    generator, ran = random.Random(0), 0
    numbers = ["0", "-1", "1", "2", "3", "7", "-99", "65536", "1e9", "nan", "0.5", "", "1,1", "x"]
    for _ in range(1000):
        lines = CFG.split()
        for _ in range(generator.randint(1, 2)):
            index = generator.randrange(len(lines))
            key = lines[index].partition("=")[0]
            changes = ["", generator.choice(lines), *(f"{key}={generator.choice(numbers)}",) * 3]
            lines[index] = generator.choice(changes)
        try:
            cfg = Cfg("\n".join(lines).replace(",\n", ","), "fuzzed.cfg")
            spec = spec_of(cfg, DarknetParams(), ["a"], max(cfg.size))
        except UserError as error:
            assert str(error).startswith("fuzzed.cfg")
            continue
        if cfg.floats < 10**5:
            network, ran = Darknet(spec).eval(), ran + 1
            predictions = network.rows(torch.zeros(1, 3, *cfg.size[::-1]))
            assert predictions.shape == (1, len(network.slots(cfg.size)), 6)
    assert 100 < ran < 900

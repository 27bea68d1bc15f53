"""The file that ships: its threshold, `val`, int8, other runtimes and the light install."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
import torch
from packaging.requirements import Requirement
from PIL import Image, ImageOps

from tests.conftest import ROOT, Extraction
from tests.datasets import write
from tests.manual import example
from tests.videos import write_video
from yolo import Detector
from yolo.app.environment import warn_of_other_versions
from yolo.config.fields import MIN_SCORE
from yolo.core.pictures import read_square
from yolo.data.sample import SampleSource, write_sample
from yolo.errors import UserError
from yolo.evaluation.evaluate import evaluate
from yolo.export.int8 import quantize
from yolo.export.threshold import with_threshold
from yolo.inference import runtime
from yolo.inference.predictor import Predictor
from yolo.inference.torch_engine import batch_pixels

THRESHOLD = {"cat": 0.03, "bus": 0.9}
CUTOFF = "-S", "data.min_area=40000"


@pytest.fixture(scope="module")
def shipped(learnt, tmp_path_factory):
    """The model's file and its dataset, with what the pipeline's steps report in torch."""
    folder = tmp_path_factory.mktemp("shipped")
    (dataset := folder / "dataset").mkdir()
    write_sample(SampleSource(kind="sample", splits={"train": 24, "val": 12}), dataset, 1)
    options = {"classes": ["cat", "bus", "pizza"], "min_area": 40000, "image_size": 128}
    val = Extraction(dataset, folder / "extracted", folder, **options).val
    detections = Predictor(learnt.weights).predict(val.paths, MIN_SCORE, val.source_sizes)
    return SimpleNamespace(
        model=write(folder / "model.onnx", with_threshold(learnt.onnx.read_bytes(), THRESHOLD)),
        dataset=dataset,
        val=val,
        evaluation=evaluate(val, detections, THRESHOLD),
    )


@pytest.fixture
def val(command, capsys):
    def run(*arguments):
        capsys.readouterr()
        assert command("val", *arguments, "--json") is None
        scores = json.loads(capsys.readouterr().out)
        return scores, scores.pop("classes")

    return run


def test_the_threshold_travels_with_the_file(command, shipped, learnt, capsys):
    detector, paths = Detector.load(shipped.model), shipped.val.paths
    limits = np.array([0.03, 0.9, 0.25])
    assert detector.threshold == dict(zip(detector.classes, limits, strict=True))
    everything = Detector.load(shipped.model, MIN_SCORE)(paths)
    expected = [one[one.scores >= limits[one.labels]] for one in everything]
    assert [one.names for one in detector(paths)] == [one.names for one in expected]
    assert sum(map(len, expected)) != sum(map(len, Detector.load(learnt.onnx)(paths)))
    assert onnx.load(shipped.model).graph == onnx.load(learnt.onnx).graph

    assert command("predict", shipped.model, shipped.val.folder) is None
    assert f"Wrote {sum(map(len, expected))} detections" in capsys.readouterr().out
    assert command("export", shipped.model, "-t", 0.4, "-o", "a.onnx") is None
    assert Detector.load("a.onnx").threshold == 0.4
    assert "has no class dog" in command("export", "a.onnx", "-t", "{dog: 0.5}", "-o", "b.onnx")
    assert "threshold.cat: should be less" in command(
        "predict", "a.onnx", paths[0], "-t", "{cat: 2}"
    )


def test_val_agrees_with_the_pipeline(val, shipped, learnt):
    expected = pytest.approx(shipped.evaluation.headline(), abs=1e-4)
    assert shipped.evaluation.overall.map > 0.1
    assert val(shipped.model, shipped.val.folder)[0] == expected
    assert (
        val(learnt.weights, shipped.val.folder.parent, "-t", json.dumps(THRESHOLD))[0] == expected
    )
    scores, classes = val(shipped.model, shipped.dataset, *CUTOFF)
    assert scores == expected
    assert [row["detections"] for row in classes] == [
        c.scores.detections for c in shipped.evaluation.classes
    ]


def test_val_scores_one_split_whole_and_matches_classes_by_name(command, val, shipped, tmp_path):
    assert command("predict", shipped.model, shipped.val.folder, "-f", "coco", "-o", "one") is None
    path = tmp_path / "one/annotations/instances_default.json"
    content = json.loads(path.read_text())
    content["categories"] = [
        {"id": 3, "name": "dog"},
        {"id": 2, "name": "Bus"},
        {"id": 1, "name": "cat"},
    ]
    write(path, content)
    _, classes = val(shipped.model, "one")
    counts = [sum(box["category_id"] == id for box in content["annotations"]) for id in (1, 2)]
    assert [(row["class"], row["objects"]) for row in classes] == [
        ("cat", counts[0]),
        ("bus", counts[1]),
    ]
    assert "no split test" in command("val", shipped.model, "one", "--split", "test")
    write(path, content | {"categories": [{"id": id, "name": f"x{id}"} for id in (1, 2, 3)]})
    assert "the model's classes are cat, bus, pizza" in command("val", shipped.model, "one")


def test_val_merges_classes_as_the_models_training_did(val, shipped, tmp_path):
    model = onnx.load(shipped.model)
    for entry in model.metadata_props:
        entry.value = entry.value.replace('"pizza"', '"food"')
        entry.value = entry.value.replace(
            '"merged_from":{}', '"merged_from":{"food":["pizza","pie"]}'
        )
    onnx.save(model, tmp_path / "merged.onnx")
    scores, classes = val("merged.onnx", shipped.dataset, *CUTOFF)
    assert [row["class"] for row in classes] == ["cat", "bus", "food"]
    assert scores == pytest.approx(shipped.evaluation.headline(), abs=1e-4)


def test_val_writes_the_report(command, shipped, tmp_path):
    arguments = "val", shipped.model, shipped.dataset, *CUTOFF, "--report", "out/a.html"
    assert command(*arguments) is None
    page = (tmp_path / "out/a.html").read_text()
    assert f'data-metric="map">{shipped.evaluation.overall.map:.3f}<' in page
    assert "<h2>Training" not in page and str(shipped.dataset.parent) not in page
    assert "nothing is overwritten" in command(*arguments)


def test_int8_is_smaller_and_prints_the_map_that_it_has(command, val, shipped, tmp_path, capsys):
    assert "--data" in command("export", shipped.model, "--int8")
    assert command("export", shipped.model, "--int8", "--data", shipped.val.folder.parent) is None
    printed = dict(re.findall(r"(\w+) +map (\S+) +\S+ ms", capsys.readouterr().out))
    measured = val("model.int8.onnx", shipped.val.folder)[0]["map"]
    assert printed == {
        "float32": f"{shipped.evaluation.overall.map:.3f}",
        "int8": f"{measured:.3f}",
    }
    assert measured > 0.8 * shipped.evaluation.overall.map
    assert (tmp_path / "model.int8.onnx").stat().st_size < 0.5 * shipped.model.stat().st_size
    assert Detector.load("model.int8.onnx").threshold["cat"] == 0.03


def test_int8_takes_a_transformer(tmp_path):
    class Transformer(torch.nn.Module):
        def __init__(self):
            from timm.models.vision_transformer import Block

            super().__init__()
            self.patches, self.blocks = torch.nn.Conv2d(3, 32, 8, 8), Block(32, 2)
            self.neck, self.last = torch.nn.Conv2d(32, 16, 3), torch.nn.Conv2d(16, 8, 1)

        def forward(self, images):
            maps = self.patches(images.permute(0, 3, 1, 2) / 255)
            tokens = self.blocks(maps.flatten(2).transpose(1, 2))
            return self.last(self.neck(tokens.transpose(1, 2).reshape(maps.shape)).relu())

    torch.manual_seed(0)
    pictures = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
    path, first = tmp_path / "a.onnx", pictures[:1]
    options = {"dynamo": False, "input_names": ["images"], "opset_version": 18}
    torch.onnx.export(Transformer().eval(), (torch.tensor(first),), path, **options)
    quantized = quantize(path.read_bytes(), pictures)
    operators = {node.op_type for node in onnx.load_from_string(quantized).graph.node}
    assert {"MatMulInteger", "QuantizeLinear", "LayerNormalization", "Softmax"} <= operators
    sessions = (runtime.open_session(one, 1, False) for one in (path.read_bytes(), quantized))
    expected, actual = (session.run(None, {"images": first})[0] for session in sessions)
    np.testing.assert_allclose(actual, expected, atol=0.05 * np.ptp(expected))


def with_opencv(path, _):
    network = cv2.dnn.readNetFromONNX(str(path))
    return lambda pixels: network.setInput(pixels) or network.forward()


def with_openvino(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino.tools.ovc", None)  # importing it sends telemetry
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda pixels: model(pixels)[0]


@pytest.mark.parametrize("load", [with_opencv, with_openvino])
def test_another_runtime_gives_the_same_detections_or_none(load, shipped, monkeypatch, tmp_path):
    pictures = np.stack([read_square(path, 128)[0] for path in shipped.val.paths[:2]])
    run, engine = load(shipped.model, monkeypatch), Detector.load(shipped.model).engine
    for pixels in (pictures, pictures[:1, :75], np.full((1, 64, 96, 3), 120, np.uint8)):
        expected, actual = (t[t[:, 5] > 0.01] for t in (engine.run(pixels, 0), run(pixels)))
        # The flip gives a blank picture pairs of boxes with one score, in either order.
        np.testing.assert_allclose(np.sort(actual, 0), np.sort(expected, 0), atol=0.05)
    assert len(run(pictures))

    # Not even the lowest score is reached.
    model = onnx.load(shipped.model)
    (bias,) = (one for one in model.graph.initializer if one.name.endswith("heads.0.output.bias"))
    bias.raw_data = np.full(bias.dims, -50, np.float32).tobytes()
    blind = load(write(tmp_path / "blind.onnx", model.SerializeToString()), monkeypatch)
    assert blind(pictures).shape == (0, 8)


def test_the_manuals_ten_lines_give_the_same_detections(shipped, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shipped.model, "model.onnx")
    Image.open(shipped.val.paths[0]).resize((200, 150)).save("street.jpg")
    lines = example("shipping.md", "Without yolo-dvc")
    assert len(re.findall(".+", lines)) == 10 and not re.search("(import|from) yolo", lines)
    exec(lines, {})
    rows, found = (
        list(map(str.split, capsys.readouterr().out.splitlines())),
        Detector.load("model.onnx")("street.jpg"),
    )
    assert rows and [row[0] for row in rows] == found.names
    np.testing.assert_allclose(np.array(rows)[:, 2:].astype(float), found.boxes, atol=0.01)


@pytest.mark.parametrize("size", [(2016, 1512), (1531, 1103)])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_large_jpeg_and_its_pixels_give_the_same_boxes(size, orientation, shipped, tmp_path):
    (exif := Image.Exif())[0x0112] = orientation
    picture = (
        Image.open(shipped.val.paths[0])
        .resize(size)
        .rotate({1: 0, 3: 180, 6: 90}[orientation], expand=True)
    )
    picture.save(path := tmp_path / "a.jpg", exif=exif)
    detector = Detector.load(shipped.model, 0.01)
    by_path, by_array = detector([path, np.asarray(ImageOps.exif_transpose(Image.open(path)))])
    assert len(by_path) and by_path.boxes.tolist() == by_array.boxes.tolist()


def test_cuda_is_used_only_when_asked_for_and_never_faked(shipped, monkeypatch):
    monkeypatch.setattr(
        runtime.onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"]
    )
    with pytest.raises(UserError, match="onnxruntime-gpu"):
        Detector.load(shipped.model, device="cuda")

    real, asked, started = runtime.onnxruntime.InferenceSession, [], [runtime.CUDA]

    def session(content, options, providers, **_):
        asked.append(providers[0])
        on_cpu = real(content, options, providers[-1:])
        on_cpu.get_providers = lambda: started
        return on_cpu

    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", session)
    monkeypatch.setattr("yolo.inference.onnx_engine.has_cuda", lambda: True)
    assert not Detector.load(shipped.model).engine.batch_pixels and asked == [
        "CPUExecutionProvider"
    ]
    assert Detector.load(shipped.model, device="cuda:1").engine.batch_pixels > 8 * 640**2
    assert (asked[-1][0], asked[-1][1]["device_id"]) == (runtime.CUDA, 1)
    started.clear()
    with pytest.raises(UserError, match="could not start CUDA"):
        Detector.load(shipped.model, device="cuda")


@pytest.mark.parametrize(("gigabytes", "pictures"), [(4, 10), (80, 32)])
def test_a_gpu_takes_batches_by_its_memory(gigabytes, pictures, monkeypatch):
    card = SimpleNamespace(total_memory=gigabytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert batch_pixels(torch.device("cuda")) // 640**2 == pictures


def declared(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    return [Requirement(text) for text in project["dependencies"]]


def test_both_installs_declare_the_same_ranges_around_the_pins():
    pins = dict(line.split("==") for line in (ROOT / "requirements.txt").read_text().split())
    assert {one.name for one in declared(ROOT)} == set(pins)
    assert all(pins[one.name] in one.specifier for one in declared(ROOT))
    assert set(declared(ROOT / "light")) < set(declared(ROOT))


def test_a_project_says_when_its_environment_differs(tmp_path, caplog):
    warn_of_other_versions(
        write(tmp_path / "a.txt", f"numpy=={np.__version__}  # ours\nother>=1\n")
    )
    assert not caplog.text
    warn_of_other_versions(write(tmp_path / "a.txt", "numpy==1.0\nnot-there==2\n"))
    assert f"numpy is {np.__version__}, not 1.0; not-there is absent, not 2" in caplog.text


@pytest.mark.parametrize("versions", ["pinned", "oldest"])
def test_the_light_install_gives_what_the_pipeline_reported(versions, shipped, tmp_path):
    def run(*command, status=0):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(command, cwd=empty, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    (empty := tmp_path / "empty").mkdir()
    venv.create(env := tmp_path / "env", symlinks=True)
    options = ["--constraint", ROOT / "requirements.txt"]
    if versions == "oldest":
        floors = (
            (r.name, s.version)
            for r in declared(ROOT / "light")
            for s in r.specifier
            if s.operator == ">="
        )
        options = ["--no-compile", *map("==".join, floors)]
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        env / "bin/python",
        "install",
        ROOT / "light",
        *options,
    )
    assert sum(path.lstat().st_size for path in (env / "lib").rglob("*")) < 400e6
    assert not [path for name in ("torch", "dvc", "cv2") for path in env.glob(f"lib/*/*/{name}")]

    shutil.copy(shipped.model, empty)
    program = env / "bin/yolo-dvc"
    # Another Pillow extracts slightly different pixels.
    data = [shipped.dataset, *CUTOFF] if versions == "pinned" else [shipped.val.folder]
    scores = json.loads(run(program, "val", "model.onnx", *data, "--json"))
    assert scores["map"] == pytest.approx(shipped.evaluation.overall.map, abs=1e-4)
    write_video(empty / "clip.mp4", [read_square(shipped.val.paths[0], 128)[0]] * 3)
    run(program, "predict", "model.onnx", *shipped.val.paths, "clip.mp4", "--draw")
    records = json.loads((empty / "predictions/detections.json").read_text())
    expected = [found.names for found in Detector.load(shipped.model)(shipped.val.paths)]
    assert [[one["class"] for one in record["detections"]] for record in records[:-3]] == expected
    assert [record["frame"] for record in records[-3:]] == [0, 1, 2]
    weights = write(empty / "a.safetensors", "")
    assert "a light install lacks" in run(program, "val", weights, shipped.dataset, status=1)
    assert "plain install" in run(program, "init", "project", status=1)
    shutil.rmtree(env)

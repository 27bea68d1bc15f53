"""Darknet models in training and scoring."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.darknet_files import CFG, darknet_files, darknet_params
from tests.model.conftest import assert_exports_alike, resized
from yolo import Detector, load_model
from yolo.core.spec import require_spec
from yolo.errors import UserError
from yolo.evaluation.evaluate import evaluate
from yolo.inference.predictor import Predictor
from yolo.training.trainer import Trainer


@pytest.fixture
def files(tmp_path):
    return darknet_files(tmp_path / "files")


@pytest.fixture
def darknet(files):
    return darknet_params(*files)


def test_no_epochs_give_the_files_own_detections_by_class_name(darknet, files, trained, sample):
    manifest = resized(replace(sample.train, classes=["couch", "owl", "pizza", "bus"]), 64)
    path, losses = trained(darknet, manifest=manifest, epochs=0)
    own = Detector.load(files[0], 0.1, weights=files[1], names=files[2])(sample.val.paths[0])
    for file in files:
        file.unlink()  # the model file is enough
    found = Detector.load(path, 0.1)(sample.val.paths[0])

    renamed = {"sofa": "couch", "Pizza": "pizza", "bus": "bus"}
    kept = np.isin(own.names, list(renamed))
    assert 0 < kept.sum() < len(own) and losses == []
    assert found.names == [renamed[name] for name in own.names if name in renamed]
    np.testing.assert_allclose(found.scores, own.scores[kept], atol=1e-5)
    np.testing.assert_allclose(found.boxes, own.boxes[kept], atol=0.01)


def test_fine_tuning_keeps_the_rows_of_known_classes(darknet, files, trained, sample, capsys):
    manifest = replace(sample.train, classes=["cat", "owl", "pizza"])
    path, _ = trained(darknet, manifest=manifest, learning_rate=1e-9)
    assert "does not know owl, so they start afresh" in capsys.readouterr().out
    before, after = load_model(*files).state_dict(), load_file(path)
    for name in [name for name in before if ".output." in name]:
        old, new = before[name].unflatten(0, (-1, 9)), after[name].unflatten(0, (-1, 8))
        torch.testing.assert_close(new[:, [0, 1, 2, 3, 4, 5, 7]], old[:, [0, 1, 2, 3, 4, 7, 5]])
    for name in ("layers.10.conv.weight", "layers.10.norm.running_var", "layers.16.conv.bias"):
        torch.testing.assert_close(after[name], before[name])


def test_early_layers_stay_frozen(darknet, files, trained):
    before, after = load_model(*files).state_dict(), load_file(trained(darknet)[0])
    moved = [
        not torch.equal(*(t[f"layers.{n}.conv.weight"] for t in (before, after)))
        for n in (0, 3, 10, 16)
    ]
    assert moved == [False, False, True, True]


def test_without_weights_it_learns_from_scratch_and_exports(
    darknet, trained, sample, tmp_path, capsys
):
    scratch = darknet | {"weights": ""}
    path, losses = trained(scratch, epochs=100, learning_rate=0.01)
    assert "trains from scratch" in capsys.readouterr().out
    assert losses[-1]["total"] < losses[0]["total"] * 0.7
    found = Predictor(path).predict(sample.train.paths, 0.001)
    assert evaluate(sample.train, found, 0.25).overall.map50 > 0.5
    assert_exports_alike(path, sample.val.paths[:3], tmp_path)

    start = scratch | {"pretrained": path.name}
    (tmp_path / "files" / path.name).write_bytes(path.read_bytes())
    again = Predictor(trained(start, epochs=0)[0]).predict(sample.train.paths, 0.001)
    np.testing.assert_array_equal(again.boxes, found.boxes)
    darknet_files(tmp_path / "files", cfg=CFG.replace("=mish", "=relu"))
    with pytest.raises(UserError, match=r"needs model\.cfg small\.cfg as it was"):
        trained(start)


def test_comments_and_line_ends_do_not_change_the_model_file(darknet, trained, tmp_path):
    first = trained(darknet)[0].read_bytes()
    darknet_files(tmp_path / "files", cfg=f"# {tmp_path}\n{CFG}".replace("\n", "\r\n").encode())
    assert trained(darknet)[0].read_bytes() == first


def test_it_resumes_only_with_the_same_names(darknet, files, trained, monkeypatch, capsys):
    def step(trainer, *batch, step=Trainer.step):
        if trainer.steps_done == 2:
            raise KeyboardInterrupt
        step(trainer, *batch)

    unbroken, names = trained(darknet)[0].read_bytes(), files[2].read_text()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", step)
        trained(darknet, {"YOLO_CHECKPOINT_SECONDS": 0})
    files[2].write_text("\n".join(reversed(names.split())))
    assert trained(darknet)[0].read_bytes() != unbroken
    assert "Resuming" not in capsys.readouterr().out
    files[2].write_text(names)
    assert trained(darknet)[0].read_bytes() == unbroken
    assert "Resuming" in capsys.readouterr().out


def test_what_comes_from_the_cfg_is_said_and_may_be_repeated(darknet, trained, capsys):
    path, _ = trained(darknet, epochs=0)
    said = capsys.readouterr().out
    assert "model.grid_size and model.anchors: grid 16 with anchors 50x40 70x80; grid 8" in said
    assert "runs at 128 x 128, not its own 64 x 64" in said
    assert require_spec(path).params.unused()["anchors"] == "taken from model.cfg"
    repeated = {"grid_size": [8, 16], "anchors": [[20, 24], [50, 40], [70, 80]]}
    assert trained(darknet | repeated, epochs=0)[0].read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid_size": 16}, r"model.grid_size: .*taken from model.cfg.* back to 32"),
        ({"anchors": "auto"}, r"model.anchors: .*taken from model.cfg.* back to \[5, 3, 1, 1/3"),
        ({"anchors": [[20, 24]]}, "model.anchors: .*taken from model.cfg"),
        ({"backbone": "resnet18"}, "model.backbone: .*taken from model.cfg"),
        ({"name": "yolo"}, "model.cfg: with model.name yolo it is not used"),
        ({"cfg": ""}, "model.cfg: name a file inside"),
        ({"names": ""}, "model.names: name a file inside"),
        ({"weights": "../files/small.weights"}, "model.weights: name a file inside"),
        ({"weights": "absent.weights"}, "model.weights: .* does not exist"),
        ({"pretrained": "small.weights"}, "both name a file"),
    ],
)
def test_params_that_it_cannot_follow_are_refused(change, message, darknet, trained):
    with pytest.raises(UserError, match=message):
        trained(darknet | change)


def test_a_size_that_its_layers_do_not_fit_is_refused(darknet, trained, sample):
    with pytest.raises(UserError, match=r"line \d+: .*image size of 72\. Try a multiple of 32"):
        trained(darknet, manifest=resized(sample.train, 72))


def test_classes_must_be_known_once(darknet, files, trained):
    files[2].write_text("a\nb\nc\nd\n")
    with pytest.raises(UserError, match=r"knows none of data\.classes.*a, b, c, d"):
        trained(darknet, epochs=0)
    files[2].write_text("cat\nb\nCat\nd\n")
    with pytest.raises(UserError, match="2 classes called 'cat'"):
        trained(darknet, epochs=0)
    files[2].write_text("cat\nunused\nunused\nbus\n")
    assert require_spec(trained(darknet, epochs=0)[0]).unreported == ["unused", "unused"]


@pytest.mark.parametrize("size", [(96, 64), (64, 96)])
def test_an_oblong_cfg_runs_trains_and_exports_at_its_own_shape(size, trained, sample, tmp_path):
    text = CFG.replace("width=64\nheight=64", "width={}\nheight={}".format(*size))
    files = darknet_files(tmp_path / "files", text)
    network, image = load_model(*files), torch.rand(1, 3, size[1], size[0]) * 255
    assert network.spec.input_size == size
    assert network.rows(image).shape == (1, 2 * 6 * 4 + 12 * 8, 9)
    # The last rows are those of the fine grid, by row and then column.
    cells = network.rows(image)[0, -12 * 8 :, :2] // 8
    assert cells.tolist() == [[x, y] for y in range(size[1] // 8) for x in range(size[0] // 8)]

    path, _ = trained(darknet_params(*files), manifest=resized(sample.train, 96))
    assert require_spec(path).input_size == size
    assert network.cfg.size_at(192) == (2 * size[0], 2 * size[1])
    assert_exports_alike(path, sample.val.paths[:2], tmp_path)

import hashlib
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.model.conftest import resized
from yolo.core.spec import METADATA_KEY, require_spec
from yolo.errors import UserError
from yolo.evaluation.evaluate import evaluate
from yolo.inference.predictor import Predictor
from yolo.models.file import load_model
from yolo.models.slots import Slots
from yolo.training.depthwise import fast_depthwise
from yolo.training.trainer import Trainer

CPU = torch.device("cpu")


def test_it_learns_and_the_file_alone_predicts(learnt, sample, tmp_path):
    assert learnt.losses[-1]["total"] < learnt.losses[0]["total"] / 2
    predictor = Predictor(learnt.weights)
    assert predictor.spec.classes == sample.train.classes
    assert (
        evaluate(sample.val, predictor.predict(sample.val.paths, 0.001), 0.25).overall.map50 > 0.8
    )

    Image.open(sample.val.paths[0]).resize(tuple(4 * sample.val.sizes[0])).save(
        tmp_path / "large.png"
    )
    found = predictor.predict([sample.val.paths[0], tmp_path / "large.png"])
    small, large = found.in_image(0), found.in_image(1)
    assert np.abs(large.boxes / 4 - small.boxes[0]).max(axis=1).min() < 5
    assert len(predictor.predict([])) == 0


@pytest.mark.parametrize(
    ("model", "size", "slots"),
    [
        ({"grid_size": 64, "anchors": [1, 2]}, 128, 2 * 2 * 2),
        ({"grid_size": 8, "anchors": [[9, 9]]}, 128, 16 * 16),
        ({"grid_size": [8, 16, 32], "anchors": "auto"}, 128, 3 * (256 + 64 + 16)),
        ({"grid_size": [12, 40], "anchors": [1]}, 120, 10 * 10 + 3 * 3),
        ({"backbone": "resnet18"}, 128, 5 * 4 * 4),
        ({"backbone": "convnext_atto", "grid_size": 20}, 100, 5 * 5 * 5),
    ],
)
def test_the_head_obeys_the_grids_and_anchors(model, size, slots, trained, sample):
    path, _ = trained(model, manifest=resized(sample.train, size))
    network = load_model(path)
    assert network(torch.zeros(2, 3, size, size)).classes.shape == (2, slots, 3)
    assert len(Slots(network.spec.grids, (size, size), CPU)) == slots


def test_the_seed_alone_decides_the_bytes_and_streaming_does_not(trained, capsys):
    held = trained()[0].read_bytes()
    assert "Training on CPU" in capsys.readouterr().out
    assert trained(settings={"YOLO_IMAGE_MEMORY_GB": 0})[0].read_bytes() == held
    assert "streamed from disk" in capsys.readouterr().out
    assert trained(seed=1)[0].read_bytes() != held


@pytest.mark.parametrize(
    "change",
    [
        {"optimizer": "sgd"},
        {"optimizer": "adam"},
        {"schedule": "constant"},
        {"ema": 0},
        {"augment": {"mosaic": 1}},
        {"augment": {"flip_vertical": 0.5}},
    ],
    ids=str,
)
def test_each_recipe_option_takes_effect(change, trained):
    assert trained(**change)[0].read_bytes() != trained()[0].read_bytes()


def test_the_precision_takes_effect(trained, sample):
    names, small = ("bfloat16", "float16", "float32"), resized(sample.train, 64)
    runs = [trained(settings={"YOLO_PRECISION": name}, manifest=small) for name in names]
    assert len({path.read_bytes() for path, _ in runs}) == 3


def test_batches_without_any_object_train(trained, sample):
    _, losses = trained(manifest=replace(sample.train, truth=sample.train.truth[:1]), batch_size=2)
    assert np.isfinite(losses[0]["total"])


def test_running_out_of_memory_names_the_batch_size(trained, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Trainer, "step", full)
    with pytest.raises(UserError, match=r"out of memory: lower train\.batch_size \(now 8\)"):
        trained()


def test_a_non_finite_loss_stops_with_a_message(trained):
    with pytest.raises(UserError, match=r"not finite in epoch 1: lower train\.learning_rate"):
        trained(learning_rate=1e30, epochs=3)


@pytest.fixture
def local(tmp_path):
    """Params that start from a file of backbone weights."""
    weights = timm.create_model("mobilenetv4_conv_small").state_dict()
    save_file(weights, tmp_path / "start.safetensors")
    return {"files": str(tmp_path), "pretrained": "start.safetensors"}


def test_local_weights_are_loaded_frozen_and_identified(local, trained, tmp_path):
    path, _ = trained(local)
    start, end = load_file(tmp_path / "start.safetensors"), load_file(path)
    moved = {
        name: not torch.equal(start[name], end[f"backbone.body.{name}"])
        for name in ("conv_stem.weight", "blocks.4.0.bn1.running_var", "blocks.4.0.conv.weight")
    }
    assert list(moved.values()) == [False, False, True]
    checksum = hashlib.sha256((tmp_path / "start.safetensors").read_bytes()).hexdigest()
    assert require_spec(path).backbone_sha256 == checksum
    assert str(tmp_path).encode() not in path.read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": "resnet18"}, "not weights for this model.backbone"),
        ({"backbone": "hf-hub:some/thing"}, "timm has no model called"),
        ({"backbone": "resnet18.nope"}, "timm has no model called"),
        ({"backbone": "swin_tiny_patch4_window7_224"}, "no feature maps at strides 8, 16 and 32"),
        ({"pretrained": "absent.safetensors"}, "does not exist"),
        ({"pretrained": "../start.safetensors"}, "name a file inside"),
        ({"pretrained": "pickled.pt"}, "never opened"),
    ],
)
def test_unusable_starting_points_are_explained(change, message, local, trained, tmp_path):
    torch.save({}, tmp_path / "pickled.pt")
    with pytest.raises(UserError, match=message):
        trained(local | change)


def test_an_unreachable_hub_says_what_to_do(trained, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"could not download.*model\.files.*pretrained to false"):
        trained({"pretrained": True})


def test_a_newer_model_format_is_refused(tmp_path):
    save_file({}, tmp_path / "new.safetensors", {METADATA_KEY: '{"format_version": 99}'})
    with pytest.raises(UserError, match="format 99 needs a newer"):
        load_model(tmp_path / "new.safetensors")


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [(3, 1, 1), (3, 2, 1), (5, 2, 2), (7, 1, 3), (4, 2, 0)]
)
@pytest.mark.parametrize("shape", [(9, 12), (8, 7), (4, 4)])
def test_the_fast_depthwise_gradients_are_torchs(kernel, stride, padding, shape):
    torch.manual_seed(0)
    conv = torch.nn.Conv2d(6, 6, kernel, stride, padding, groups=6)
    images = torch.randn(2, 6, *shape, requires_grad=True)

    def gradients():
        return torch.autograd.grad(conv(images).sin().sum(), [images, *conv.parameters()])

    expected = gradients()
    with fast_depthwise(conv):
        assert "Depthwise" in conv(images).grad_fn.name()
        torch.testing.assert_close(gradients(), expected)
    assert "_conv_forward" not in vars(conv)

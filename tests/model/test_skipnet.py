import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.model.conftest import assert_exports_alike, resized
from yolo import load_model, postprocess
from yolo.config.networks.skipnet import SkipNetParams
from yolo.config.train import TrainParams
from yolo.core.scaling import Scaling
from yolo.errors import UserError
from yolo.evaluation.evaluate import evaluate
from yolo.inference.predictor import Predictor
from yolo.models.assign import background_weights
from yolo.models.batch import CROWD, PADDING, Outputs, Targets
from yolo.models.skipnet.network import SkipNet
from yolo.training.muon import Muon
from yolo.training.optimizers import Optimizers

SKIPNET = {"name": "skipnet"}


def skipnet(size=256, classes="abc", **params):
    spec = SkipNet.plan(SkipNetParams(**params), list(classes), size, np.full((1, 2), 99))
    return SkipNet(spec)


def encode(boxes, labels):
    network = skipnet()
    return network.encode(
        Targets(torch.tensor([boxes]), torch.tensor([labels])), network.slots((256, 256))
    )


def test_it_has_the_stated_number_of_parameters():
    assert sum(weight.numel() for weight in skipnet().parameters()) == 48_672_960


@pytest.mark.parametrize(
    ("size", "classes", "params", "shape"),
    [
        (256, "abc", {}, (64 * 5, 3)),
        (96, "a", {"grid_size": 12, "anchors": [2, 0.5]}, (64 * 2, 1)),
    ],
)
def test_the_output_follows_the_params(size, classes, params, shape):
    network = skipnet(size, classes, **params)
    assert network(torch.zeros(2, 3, size, size)).classes.shape == (2, *shape)


def test_a_target_is_as_specified():
    # Its centre is in row 3 and column 2. Its ratio, 1.9, is nearer 1 than 3, though not in logs.
    wanted = encode([[32.0, 90, 108, 130], [0, 0, 9, 9], [0, 0, 99, 99]], [2, PADDING, CROWD])
    rows = torch.cat([wanted.objectness[..., None], wanted.offsets, wanted.classes], -1)[0]
    expected = torch.tensor([0, 0, 0, 0.75, 0.75, 1 / 3, 1 / 3, 1 / 3]).repeat(320, 1)
    expected[(3 * 8 + 2) * 5 + 2] = torch.tensor(
        [1, -10 / 32, -2 / 32, 76 / 256, 40 / 256, 0, 0, 1]
    )
    torch.testing.assert_close(rows, expected)


def test_the_later_of_two_objects_in_a_slot_wins():
    wanted = encode([[0.0, 0, 100, 100], [10, 10, 90, 90]], [1, 0])
    assert wanted.classes[wanted.objectness > 0].tolist() == [[1, 0, 0]]
    assert wanted.offsets[wanted.objectness > 0][0, 2] == 80 / 256


@pytest.mark.parametrize("seed", range(10))
def test_encoding_then_decoding_returns_the_boxes(seed):
    torch.manual_seed(seed)
    size, cell = ((256, 32), (160, 16), (192, 64))[seed % 3]
    network, count = skipnet(size, grid_size=cell), 4
    # Each centre has a cell of its own, and two boxes of different shapes.
    cells = torch.randperm((size // cell) ** 2)[:count]
    centres = (torch.stack([cells % (size // cell), cells // (size // cell)], 1) + 0.05) * cell
    centres = (centres + 0.9 * cell * torch.rand(count, 2)).repeat(2, 1)
    halves = torch.tensor([[40.0, 10]] * count + [[15, 20]] * count) * (
        1 + torch.rand(2 * count, 1)
    )
    boxes, labels = (
        torch.cat([centres - halves, centres + halves], 1),
        torch.randint(3, (2 * count,)),
    )

    wanted = network.encode(Targets(boxes[None], labels[None]), network.slots((size, size)))
    perfect = Outputs(wanted.offsets, wanted.objectness.logit(1e-6), wanted.classes.log())
    network.forward = lambda _: perfect
    table = postprocess(network.rows(torch.zeros(1, 3, size, size)), nms_iou=1)
    found, true = table[:, [1, 2, 3, 4, 7]], torch.column_stack([boxes, labels])
    torch.testing.assert_close(found[found[:, 0].argsort()], true[true[:, 0].argsort()])


def test_the_loss_sums_every_slot_and_teaches_empty_ones_no_class():
    network = skipnet()
    outputs = Outputs(torch.zeros(1, 320, 4), torch.zeros(1, 320), torch.zeros(1, 320, 3))
    outputs.classes.requires_grad_()
    targets = Targets(torch.tensor([[[16.0, 16, 144, 144]]]), torch.tensor([[1]]))
    slots = network.slots((256, 256))

    def loss(targets):
        return network.loss(outputs, targets, slots, background_weights(outputs, targets, slots))

    parts = loss(targets)
    expected = [319 * 2 * 0.75**2 + 2 * 0.5**2, 320 * math.log(2), 320 * math.log(3)]
    assert parts.tolist() == pytest.approx(expected)
    parts.sum().backward()
    assert (outputs.classes.grad.abs().sum(-1) > 1e-6).sum() == 1

    crowd = Targets(torch.tensor([[[0.0, 0, 256, 128]]]), torch.tensor([[CROWD]]))
    assert loss(crowd)[1].item() == pytest.approx(expected[1] / 2)


def test_its_own_recipe_fits_two_dozen_images_and_exports(trained, sample, tmp_path):
    small = resized(sample.train, 64)
    path, losses = trained(SKIPNET | {"grid_size": 8}, manifest=small, epochs=40)
    assert losses[-1]["objectness"] < losses[0]["objectness"] / 20
    metrics = evaluate(sample.train, Predictor(path).predict(small.paths, 0.001), 0.25).metrics()
    assert metrics["map50"] > 0.9 and metrics["detection_rate"] > 0.9
    assert_exports_alike(path, small.paths[:3], tmp_path)


def test_it_repeats_its_bytes_and_fine_tunes_from_its_own_file(trained, sample):
    small = resized(sample.train, 64)
    first, _ = trained(SKIPNET, manifest=small, optimizer="adamw")
    assert trained(SKIPNET, manifest=small, optimizer="adamw")[0].read_bytes() == first.read_bytes()

    start = SKIPNET | {"files": str(first.parent), "pretrained": first.name}
    scored, _ = trained(start, manifest=replace(small, classes=small.classes[::-1]), epochs=0)
    images = 255 * torch.rand(2, 3, 64, 64)
    before, after = (load_model(path).rows(images) for path in (first, scored))
    torch.testing.assert_close(after, before[..., [0, 1, 2, 3, 4, 7, 6, 5]])

    tuned, _ = trained(start, manifest=small, optimizer="adamw")
    before, after = load_file(first), load_file(tuned)
    names = "backbone.2.0.0.weight", "backbone.3.0.0.weight"
    assert [torch.equal(before[name], after[name]) for name in names] == [True, False]
    assert load_model(tuned).spec.params.name == "skipnet"

    with pytest.raises(UserError, match=r"needs data\.image_size 64"):
        trained(start)
    with pytest.raises(UserError, match=r"needs model\.name skipnet"):
        trained(start | {"name": "yolo"}, manifest=small)


def test_muon_leaves_its_huge_matrices_to_adamw():
    (muon,) = [o for o in Optimizers(skipnet(), TrainParams())._parts if isinstance(o, Muon)]
    assert {weight.ndim for group in muon.param_groups for weight in group["params"]} == {4}


@pytest.mark.parametrize(
    ("params", "size", "message"),
    [
        ({"grid_size": [16, 32]}, 128, "model.grid_size: skipnet takes one grid"),
        ({"anchors": "auto"}, 128, "model.anchors: skipnet takes ratios only"),
        ({"anchors": [[9, 9]]}, 128, "model.anchors: skipnet takes ratios only"),
        ({"grid_size": 8}, 72, "a multiple of 16"),
        ({}, 4096, "over the limit of 500,000,000"),
        ({"backbone": "resnet18"}, 128, "model.backbone: with model.name skipnet it is not used"),
        ({"cfg": "a.cfg"}, 128, "model.cfg: with model.name skipnet it is not used"),
    ],
)
def test_what_it_cannot_follow_is_refused(params, size, message, trained, sample):
    with pytest.raises(UserError, match=message):
        trained(SKIPNET | params, manifest=replace(sample.train, scaling=Scaling(image_size=size)))

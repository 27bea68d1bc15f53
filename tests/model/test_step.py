"""One training step: what a GPU asks of it, checked on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from benchmarks.operators import count_operators
from benchmarks.steps import training_steps
from tests.darknet_files import darknet_files, darknet_params
from tests.model.conftest import resized
from yolo.config.settings import Settings
from yolo.errors import UserError
from yolo.models.batch import PADDING
from yolo.models.fusion import find_fusable, fuse_for_inference
from yolo.params import Params
from yolo.training.folding import folded_weights
from yolo.training.muon import Muon, orthogonalise
from yolo.training.trainer import LOSS_SCALE, Trainer

VIT = {"backbone": "test_vit"}
WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "lift_fresh"}


class Recorder(TorchDispatchMode):
    """Each operator, with its tensors' shapes and its other arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name.startswith("index") and isinstance(args[1], list | tuple):
            assert all(index is None or index.dtype != torch.bool for index in args[1])
        if operation.namespace == "aten":
            shapes = tree_map(lambda one: getattr(one, "shape", one), (args, kwargs))
            self.calls.append((name, shapes))
        return operation(*args, **(kwargs or {}))

    @property
    def names(self):
        return [name for name, _ in self.calls]


@pytest.fixture
def steps(configured, sample):
    """A trainer from random weights, and its batches of 64 pixels."""

    def start(model=None, precision="float32", manifest=sample.train, **train):
        content = {"model": {"pretrained": False, **(model or {})}, "train": {"batch_size": 4}}
        content["train"] |= train
        params = Params.model_validate(content | {"data": {"image_size": 64}})
        settings = Settings(YOLO_DEVICE="cpu", YOLO_PRECISION=precision)
        return training_steps(resized(manifest, 64), params, settings)

    return start


@pytest.mark.parametrize("name", ["yolo", "vit", "skipnet", "darknet"])
def test_a_step_reads_nothing_back_and_has_no_loop_over_images(
    name, trained, sample, tmp_path, monkeypatch
):
    model = {
        "yolo": {"grid_size": [16, 32]},
        "vit": VIT,
        "skipnet": {"name": "skipnet"},
        "darknet": darknet_params(*darknet_files(tmp_path)),
    }[name]
    small = resized(sample.train, 64)

    def recorded(*args, step=Trainer.step):
        assert "_anchor_table" in vars(args[1].slots)  # its copy to a GPU would wait
        with Recorder() as recorder:
            step(*args)
        steps.append(recorder.names)

    monkeypatch.setattr(Trainer, "step", recorded)
    lengths = []
    for batch_size in (4, 12):
        steps = []
        trained(model, manifest=small, batch_size=batch_size, augment={"mosaic": 0.5})
        assert not WAITS & set(steps[-1])
        lengths.append(len(steps[-1]))
    assert lengths[0] == lengths[1]


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_steps_differ_only_in_their_tensors_so_that_one_can_be_replayed(precision, steps):
    with steps(precision=precision) as (trainer, batches):
        records = []
        for _ in range(2):
            trainer.step(next(batches))
            batch = next(batches)
            with Recorder() as recorder:
                trainer.learn(batch)
            records.append(recorder.calls)
    assert records[0] == records[1] and not WAITS & set(recorder.names)


def test_the_default_step_has_at_most_700_operators(configured, sample):
    model = {"pretrained": True}
    params = Params.model_validate({"model": model, "train": {"batch_size": 2}})
    try:
        assert count_operators(sample.train, params).kernels.total() <= 700
    except UserError:
        pytest.skip("the model hub cannot be reached")


@pytest.mark.parametrize("optimizer", ["muon", "sgd", "adamw"])
def test_an_overflow_of_float16_skips_the_whole_step_and_leaves_no_trace(optimizer, steps):
    def weights_after(overflows):
        with steps(precision="float16", optimizer=optimizer) as (trainer, batches):
            batch, weights = next(batches), list(trainer.model.parameters())
            if overflows:  # in one bias alone, which Muon does not hold
                before = [weight.clone() for weight in weights]
                hook = trainer.model.heads[0].output.bias.register_hook(lambda grad: grad / 0)
                trainer.learn(batch)
                hook.remove()
                assert all(map(torch.equal, weights, before))
                assert not any(moment.any() for moment in trainer.optimizers.moments())
                assert trainer.scaler.get_scale() == LOSS_SCALE / 2
                trainer.scaler.update(LOSS_SCALE)
            trainer.step(batch)
            return weights

    assert all(map(torch.equal, weights_after(True), weights_after(False)))


def test_every_output_is_float32_under_autocast(steps):
    with steps(precision="bfloat16") as (trainer, batches):
        seen = []
        trainer.model.edges.output.register_forward_hook(lambda *call: seen.append(call[2].dtype))
        trainer.model.register_forward_hook(lambda *call: seen.extend(t.dtype for t in call[2]))
        trainer.step(next(batches))
    assert seen == [torch.float32] * 5


def test_every_weight_that_learns_gets_a_gradient_as_distributed_training_needs(steps):
    with steps({"backbone": "hrnet_w18_small"}) as (trainer, batches):
        weights = [weight for weight in trainer.model.parameters() if weight.requires_grad]
        assert len(weights) < len(list(trainer.model.parameters()))
        reached = set()
        for weight in weights:
            weight.register_post_accumulate_grad_hook(reached.add)
        trainer.step(next(batches))
    assert reached == set(weights)


def test_an_unlabelled_class_is_not_taught_as_background(steps, sample):
    def objectness_loss(unlabelled):
        flags = np.tile(np.array(unlabelled, bool), (len(sample.train.files), 1))
        manifest = replace(sample.train, unlabelled=flags)
        with steps(manifest=manifest, augment={"mosaic": 0.5}) as (trainer, batches):
            trainer.model.heads[0].output.bias.detach().view(-1, 8)[:, 5] = 30  # all is class 0
            batch = next(batches)
            batch.targets.labels.fill_(PADDING)
            return trainer.learn(batch)[1]

    assert objectness_loss([1, 0, 0]) < 1e-6 < objectness_loss([0, 1, 1])
    assert objectness_loss([0, 1, 1]) == pytest.approx(objectness_loss([0, 0, 0]))


@pytest.mark.parametrize("shapes", [[(16, 48)], [(48, 16)], [(16, 48), (130, 300), (40, 24)]])
def test_muon_keeps_directions_and_evens_out_their_sizes(shapes):
    torch.manual_seed(0)
    batches = [torch.randn(3, *shape) * torch.logspace(0, 1, shape[1]) for shape in shapes[:1]]
    batches += [torch.randn(2, *shape) for shape in shapes[1:]]
    outputs = [torch.full_like(batch, torch.nan) for batch in batches]
    orthogonalise(batches, outputs, rms=1)
    for batch, output in zip(batches, outputs, strict=True):
        left, _, right = torch.linalg.svd(batch, full_matrices=False)
        sizes = left.mT @ output @ right.mT / max(batch.shape[1:]) ** 0.5
        torch.testing.assert_close(
            sizes, torch.eye(sizes.shape[1]).expand_as(sizes), atol=0.35, rtol=0
        )


def test_muons_updates_have_the_layout_of_their_weights(monkeypatch):
    """Or a GPU would launch a kernel for each."""
    weights = [torch.randn(8, 6, k, k).to(memory_format=torch.channels_last) for k in (3, 1, 3)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    layouts = []
    monkeypatch.setattr(
        torch, "_foreach_sub_", lambda *both: layouts.extend(zip(*both, strict=True))
    )
    Muon([{"params": weights, "lr": torch.tensor(0.1), "weight_decay": 0}]).step()
    assert len(layouts) == 3
    for weight, update in layouts:
        assert update.stride() == weight.stride()
        assert torch.cosine_similarity(update.flatten(), weight.grad.flatten(), 0) > 0.5


@pytest.mark.parametrize("name", ["mobilenetv4_conv_small", "resnet18", "resnetv2_18"])
def test_fusion_changes_neither_outputs_nor_gradients(name):
    torch.manual_seed(0)
    network, images = (
        timm.create_model(name, features_only=True).double(),
        torch.randn(4, 3, 64, 64).double(),
    )
    network(images)  # moves the statistics off 0 and 1
    network.eval()
    pairs = find_fusable(network, images)
    assert pairs or name == "resnetv2_18"  # whose shortcuts take convolution outputs too
    scales = {norm.weight for _, norm in pairs}  # which the kernels learn in their place
    weights = [weight for weight in network.parameters() if weight not in scales]

    def results():
        maps = network(images)
        return maps, torch.autograd.grad(sum(m.sum() for m in maps), weights)

    expected = results()
    with folded_weights(network, pairs, set()):
        torch.testing.assert_close(results(), expected)
    assert not any("forward" in vars(layer) for layer in network.modules())
    fuse_for_inference(network, pairs)
    torch.testing.assert_close(network(images), expected[0])

"""The network as training finds it: random, from ImageNet, or an earlier model to fine-tune."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from yolo.config.model import ModelParams
from yolo.config.train import TrainParams
from yolo.core.boxes import sizes
from yolo.core.manifest import Manifest
from yolo.core.scaling import SAME_SIZE
from yolo.core.spec import new_spec, read_spec
from yolo.errors import UserError
from yolo.models.device import move_to
from yolo.models.factory import network_class
from yolo.models.file import load_model
from yolo.models.network import Network, freeze_where, parameters_of
from yolo.training.finetune import transfer_weights
from yolo.training.folding import folded_weights
from yolo.training.regions import window_size

LARGE_OBJECTS = 0.02  # if a greater share exceed the crop, they are worth a third more latency


def starting_model(manifest: Manifest, params: ModelParams, recipe: TrainParams) -> Network:
    network, box_sizes = network_class(params.name), sizes(manifest.truth.objects.boxes)
    spec = network.plan(params, manifest.classes, manifest.scaling.image_size, box_sizes)
    path = network.starting_weights(params)
    # Odd cells, such as 25, would pad a picture to several times its size.
    if params.keeps_shape and spec.stride <= spec.image_size:
        window = window_size(manifest.sizes, recipe.crop_size, spec.stride)
        sees_whole = bool((manifest.sizes.mean(axis=0) < SAME_SIZE * np.array(window)).all())
        has_large = bool((box_sizes > window).any(axis=1).mean() > LARGE_OBJECTS)
        shape = {"keeps_shape": True, "window": window, "global_context": sees_whole}
        shape["half_scale"] = has_large and not sees_whole
        spec = new_spec(**dict(spec) | shape | {"scaling": manifest.scaling})
    spec = spec.model_copy(
        update={
            "scaling": manifest.scaling,
            # The folder may be an absolute path, which has no place in a file that is shared.
            "params": spec.params.model_copy(update={"files": Path(params.files).name or "."}),
            "backbone_sha256": hashlib.sha256(path.read_bytes()).hexdigest() if path else None,
            "max_objects": int(np.bincount(manifest.truth.images).max()),
            "symmetric": 0 < recipe.augment.flip < 1,
            "flip_consistency": True,
            "merged_from": manifest.merged_from,
        }
    )
    earlier = network.load_native(params) or (
        load_model(path) if path and read_spec(path) else None
    )
    if path and earlier:
        return transfer_weights(spec, earlier, path, recipe.epochs != 0, manifest.merged_from)
    if recipe.epochs == 0:
        raise UserError("train.epochs: 0 only scores a model, but model.pretrained is not one")
    model = network(spec)
    if path:
        model.load_backbone(path)
    return model


@contextmanager
def training_mode(model: Network, params: TrainParams, device: torch.device) -> Iterator[None]:
    _freeze(model, params)
    with folded_weights(model, move_to(model, device), parameters_of(model.output_layers())):
        yield


def _freeze(model: Network, params: TrainParams) -> None:
    """Decide which layers learn, and which keep their BatchNorm statistics."""
    model.eval()  # or the blank images below would change the statistics
    if model.spec.is_pretrained:
        model.freeze(params.frozen_stride)  # the layers on the largest maps are the slowest
    # DistributedDataParallel would wait for the gradients of unused weights, as HRNet has.
    width, height = (model.spec.stride,) * 2 if model.spec.keeps_shape else model.spec.input_size
    outputs = model(torch.zeros(1, 3, height, width))
    freeze_where(model, [output for output in outputs if output is not None], used=False)
    model.train()
    if model.spec.is_pretrained:
        model.backbone.eval()  # a few hundred images would only disturb its statistics

"""The network as training finds it: random, from ImageNet, or from an earlier model."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file

from yolo.anchors import build_grids
from yolo.boxes import sizes
from yolo.data.manifest import Manifest
from yolo.errors import UserError
from yolo.models.backbone import hub_weights, preprocessing_of
from yolo.models.network import Network
from yolo.models.spec import ModelSpec, read_spec
from yolo.params import ModelParams, TrainParams
from yolo.training.carry_on import carry_on


def starting_model(manifest: Manifest, params: ModelParams, recipe: TrainParams) -> Network:
    preprocessing, path = preprocessing_of(params.backbone), _weights_path(params)
    spec = ModelSpec(
        classes=manifest.classes,
        image_size=manifest.image_size,
        preprocessing=preprocessing,
        # The folder may be an absolute path, which has no place in a file that is shared.
        params=params.model_copy(update={"files": Path(params.files).name or "."}),
        grids=build_grids(params.grid_size, params.anchors, sizes(manifest.truth.objects.boxes)),
        backbone_sha256=hashlib.sha256(path.read_bytes()).hexdigest() if path else None,
        refines_edges=True,
        symmetric=0 < recipe.augment.flip < 1,
    )
    if path and (earlier := read_spec(path)):
        return carry_on(spec, earlier, path, will_train=recipe.epochs > 0)
    if not recipe.epochs:
        raise UserError("train.epochs: 0 only scores a model, but model.pretrained is not one")
    model = Network(spec)
    if path:
        model.backbone.load_classifier(load_file(path), path)
    return model


def settle_backbone(model: Network, frozen_stride: int) -> None:
    """Keep a pretrained backbone's BatchNorm statistics, and its layers up to `frozen_stride`.

    Those layers work on the largest maps, so they are the slowest to train.
    """
    backbone = model.backbone.eval()
    maps = [m.sum() for s, m in backbone(torch.zeros(1, 3, 64, 64)).items() if s <= frozen_stride]
    if maps:
        # Autograd knows which layers make those maps, whatever the architecture calls them.
        weights = list(backbone.parameters())
        gradients = torch.autograd.grad(maps, weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.requires_grad_(gradient is None)


def _weights_path(params: ModelParams) -> Path | None:
    if isinstance(params.pretrained, bool):
        return hub_weights(params.backbone) if params.pretrained else None
    name = Path(params.pretrained)
    if name.is_absolute() or ".." in name.parts:
        raise UserError(f"model.pretrained: name a file inside {params.files}, which DVC watches")
    path = params.files / name
    if not path.is_file():
        raise UserError(
            f"model.pretrained: {path} does not exist. With `dvc exp run --temp` or `--queue`, "
            "make model.files an absolute path or `dvc add` the file"
        )
    return path

"""The network as training finds it: random, from ImageNet, or from an earlier model."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file

from yolo.anchors import Grid
from yolo.data.manifest import Manifest
from yolo.errors import UserError
from yolo.models.backbone import hub_weights, preprocessing_of
from yolo.models.detector import Detector
from yolo.models.spec import ModelSpec, read_spec
from yolo.params import ModelParams


def starting_model(manifest: Manifest, params: ModelParams, grids: list[Grid]) -> Detector:
    preprocessing = preprocessing_of(params.backbone)
    path = _weights_path(params)
    earlier = read_spec(path) if path else None
    model = Detector(
        ModelSpec(
            classes=manifest.classes,
            image_size=manifest.image_size,
            preprocessing=earlier.preprocessing if earlier else preprocessing,
            # The folder may be an absolute path, which has no place in a file that is shared.
            params=params.model_copy(update={"files": Path(params.files).name or "."}),
            grids=grids,
            backbone_sha256=hashlib.sha256(path.read_bytes()).hexdigest() if path else None,
        )
    )
    if path and earlier:
        _continue_from(model, earlier, path)
    elif path:
        model.backbone.load_classifier(load_file(path), path)
    return model


def settle_backbone(model: Detector, frozen_stride: int) -> None:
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


def _continue_from(model: Detector, earlier: ModelSpec, path: Path) -> None:
    """Take every layer that still means the same."""
    spec, tensors = model.spec, load_file(path)
    if earlier.params.backbone.split(".")[0] != spec.params.backbone.split(".")[0]:
        raise UserError(f"model.pretrained: {path} needs model.backbone {earlier.params.backbone}")
    stale = []
    if earlier.params.grid_size != spec.params.grid_size:
        stale.append("heads.")
    if (earlier.classes, earlier.params.anchors) != (spec.classes, spec.params.anchors):
        stale += [".output.", ".shared."]
    kept = {name: t for name, t in tensors.items() if not any(part in name for part in stale)}
    model.load_state_dict(kept, strict=False)

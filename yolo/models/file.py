"""The model file: safetensors weights, with the spec as metadata."""

from os import PathLike
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from yolo.core.spec import METADATA_KEY, ModelSpec, require_file, require_spec
from yolo.errors import UserError
from yolo.models.factory import network_class
from yolo.models.network import Network

StrPath = str | PathLike[str]


def save_model(model: Network, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    path.write_bytes(save(tensors, {METADATA_KEY: model.spec.model_dump_json()}))


def load_model(
    path: StrPath, weights: StrPath | None = None, names: StrPath | None = None
) -> Network:
    """A model file; or, with `weights` and `names`, a Darknet cfg."""
    path = Path(path)
    with torch.random.fork_rng(devices=[]):  # new layers draw from the caller's generator
        if weights or names or path.suffix.lower() in (".cfg", ".weights"):
            return _load_darknet(path, weights, names).eval()
        return _load_safetensors(path).eval()


def _load_darknet(cfg: Path, weights: StrPath | None, names: StrPath | None) -> Network:
    from yolo.models.darknet.network import Darknet

    if not (weights and names) or cfg.suffix.lower() == ".weights":
        raise UserError(
            f"{cfg}: give a Darknet model as its cfg, together with its weights and names "
            "(--weights and --names)"
        )
    for path in (cfg, weights, names):
        require_file(Path(path))
    return Darknet.from_files(cfg, Path(weights), Path(names))


def _load_safetensors(path: Path) -> Network:
    spec = require_spec(path)
    tensors = load_file(path)  # maps the file, and reads only its header
    try:
        _check_shapes(spec, tensors)
        model = network_class(spec.params.name)(spec)
        model.load_state_dict(tensors)
        _check_values(model.state_dict())
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return model


def _check_shapes(spec: ModelSpec, tensors: dict[str, Tensor]) -> None:
    """Against a network with no storage, so that a false description allocates nothing."""
    network = network_class(spec.params.name)
    with torch.device("meta"):
        expected = network(spec).state_dict()
    for name in expected | tensors:
        wanted, stored = (_describe(state.get(name)) for state in (expected, tensors))
        if wanted != stored:
            raise UserError(
                f"its weights do not fit the network that it describes: {name} is {stored}, "
                f"and should be {wanted}"
            )


def _describe(tensor: Tensor | None) -> str:
    if tensor is None:
        return "absent"
    return f"{'floats' if tensor.is_floating_point() else 'integers'} {list(tensor.shape)}"


def _check_values(tensors: dict[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        if not tensor.sum().isfinite():
            raise UserError(f"{name} holds NaN or infinity, so the model would find nothing")
        if name.endswith("running_var") and tensor.min() < 0:
            raise UserError(f"{name} holds a negative variance, so the model would find nothing")

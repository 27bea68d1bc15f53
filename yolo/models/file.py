"""The model file: safetensors weights, with the spec as metadata."""

from os import PathLike
from pathlib import Path

from safetensors.torch import load_file, save

from yolo.core.spec import METADATA_KEY, require_spec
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
    if weights or names or path.suffix.lower() in (".cfg", ".weights"):
        if not (weights and names) or path.suffix.lower() == ".weights":
            raise UserError(
                f"{path}: give a Darknet model as its cfg, together with its weights and names "
                "(--weights and --names)"
            )
        from yolo.models.darknet.files import read_darknet

        return read_darknet(path, Path(weights), Path(names)).eval()
    spec = require_spec(path)
    model = network_class(spec.params.name)(spec)
    try:
        model.load_state_dict(load_file(path))
    except RuntimeError:
        raise UserError(f"{path}: its weights do not fit the network that it describes") from None
    return model.eval()

"""The model file: safetensors weights, with the spec as metadata."""

from pathlib import Path

from safetensors.torch import load_file, save

from yolo.errors import UserError
from yolo.models.network import Network
from yolo.models.spec import METADATA_KEY, require_spec


def save_model(model: Network, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    path.write_bytes(save(tensors, {METADATA_KEY: model.spec.model_dump_json()}))


def load_model(path: Path) -> Network:
    model = Network(require_spec(path))
    try:
        model.load_state_dict(load_file(path))
    except RuntimeError:
        raise UserError(f"{path}: its weights do not fit the network that it describes") from None
    return model.eval()

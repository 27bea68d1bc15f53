"""A model from Darknet's own three files."""

from pathlib import Path

import numpy as np
import torch

from yolo.core.boxes import Array
from yolo.errors import UserError
from yolo.models.darknet.cfg import Cfg, read_cfg
from yolo.models.darknet.network import Darknet, spec_of
from yolo.params import ModelParams
from yolo.utils.text import read_lines, tidy

MAX_NAMES_BYTES = 16 * 2**20


def read_darknet(cfg_path: Path, weights: Path, names: Path) -> Darknet:
    """With all its classes, at the cfg's own size."""
    cfg = read_cfg(cfg_path)
    classes, floats = _read_names(names, cfg), _read_floats(weights, cfg)
    files = {"cfg": cfg_path.name, "weights": weights.name, "names": names.name}
    params = ModelParams.model_validate({"name": "darknet", **files})
    model = Darknet(spec_of(cfg, params, classes, cfg.size))

    parts = torch.from_numpy(floats).split([layer.floats for layer in cfg.convolutions.values()])
    for (place, layer), part in zip(cfg.convolutions.items(), parts, strict=True):
        variances = part[3 * layer.channels : 4 * layer.channels]
        if not part.sum().isfinite() or (layer.normalised and variances.min() < 0):
            raise layer.section.error(f"has NaN, infinity or a negative variance in {weights}")
        tensors = model.layers[str(place)].stored()  # type: ignore[operator]
        for tensor, values in zip(tensors, part.split([t.numel() for t in tensors]), strict=True):
            tensor.detach().copy_(values.view_as(tensor))
    return model


def _read_names(path: Path, cfg: Cfg) -> list[str]:
    names = [name for _, line in read_lines(path, MAX_NAMES_BYTES) if (name := tidy(line))]
    if len(names) != cfg.class_count:
        head = next(iter(cfg.heads.values())).section
        raise head.error(f"needs {cfg.class_count} names, but {path} has {len(names)}", "classes")
    return names


def _read_floats(path: Path, cfg: Cfg) -> Array:
    """After three int32 of a version, and a count of images whose width that decides."""
    version = np.fromfile(path, "<i4", count=2).tolist()
    header = 20 if version[1:] and version[0] * 10 + version[1] >= 2 else 16
    stored = max(0, path.stat().st_size - header)
    if stored == 4 * cfg.floats:
        return np.fromfile(path, "<f4", offset=header)

    left = stored
    for layer in cfg.convolutions.values():
        if (left := left - 4 * layer.floats) < 0:
            break
    fault = "they run out in" if left < 0 else f"{left:,} bytes are left after"
    raise UserError(
        f"{path} holds {stored // 4:,} floats, but {cfg.origin} needs {cfg.floats:,}: "
        f"{fault} the [{layer.section.name}] of line {layer.section.line}"
    )

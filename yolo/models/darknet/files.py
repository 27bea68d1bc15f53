"""Darknet's .weights and names files, checked against their cfg."""

from pathlib import Path

import numpy as np

from yolo.core.boxes import Array
from yolo.errors import UserError
from yolo.models.darknet.cfg import Cfg
from yolo.utils.text import read_lines, tidy

MAX_NAMES_BYTES = 16 * 2**20


def read_names(path: Path, cfg: Cfg) -> list[str]:
    names = [name for _, line in read_lines(path, MAX_NAMES_BYTES) if (name := tidy(line))]
    if len(names) != cfg.class_count:
        head = next(iter(cfg.heads.values())).section
        raise head.error(f"needs {cfg.class_count} names, but {path} has {len(names)}", "classes")
    return names


def read_floats(path: Path, cfg: Cfg) -> Array:
    """After three int32 of a version, and a count of images whose width that decides."""
    version = np.fromfile(path, "<i4", count=2).tolist()
    header = 20 if version[1:] and version[0] * 10 + version[1] >= 2 else 16
    stored = max(0, path.stat().st_size - header)
    if stored == 4 * cfg.floats:
        return _checked(np.fromfile(path, "<f4", offset=header), path, cfg)

    left = stored
    for layer in cfg.convolutions.values():
        if (left := left - 4 * layer.floats) < 0:
            break
    fault = "they run out in" if left < 0 else f"{left:,} bytes are left after"
    raise UserError(
        f"{path} holds {stored // 4:,} floats, but {cfg.origin} needs {cfg.floats:,}: "
        f"{fault} the [{layer.section.name}] of line {layer.section.line}"
    )


def _checked(floats: Array, path: Path, cfg: Cfg) -> Array:
    layers = cfg.convolutions.values()
    ends = np.cumsum([layer.floats for layer in layers])
    for layer, values in zip(layers, np.split(floats, ends[:-1]), strict=True):
        variances = values[3 * layer.channels : 4 * layer.channels]
        if not np.isfinite(values).all() or (layer.normalised and variances.min() < 0):
            raise layer.section.error(f"has NaN, infinity or a negative variance in {path}")
    return floats

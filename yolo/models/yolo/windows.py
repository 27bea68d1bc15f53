"""Running a layer on overlapping windows of a map, and blending its results.

A transformer's tokens depend on how much it is shown. One that was trained on crops loses a tenth
of its mAP if it attends over a whole picture, so it sees each part as it saw a crop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

OVERLAP = 0.25  # of a window's side


class _Axis(NamedTuple):
    indices: Tensor  # [windows, side], of the map's points
    blend: Tensor  # [points, windows x side]: each point's weights, which sum to 1


def in_windows(
    layer: Callable[[Tensor], Tensor], points: Tensor, window: tuple[int, int]
) -> Tensor:
    """`layer` takes and gives [B, rows, columns, channels]. `window` is rows and columns.

    Nothing branches on the map's size, so ONNX can trace it for any.
    """
    rows, columns = (_axis(points.shape[n + 1], window[n], points.device) for n in (0, 1))
    (down, height), (across, width) = rows.indices.shape, columns.indices.shape
    cut = points.index_select(1, rows.indices.flatten()).index_select(2, columns.indices.flatten())
    cut = cut.reshape(-1, height, across, width, int(points.shape[3])).transpose(1, 2)
    results = layer(cut.flatten(0, 1))
    channels = int(results.shape[3])
    results = results.reshape(-1, across, height, width, channels).transpose(1, 2)
    results = columns.blend @ results.reshape(-1, across * width, channels)
    results = rows.blend @ results.reshape(points.shape[0], down * height, -1)
    return results.reshape(*points.shape[:3], channels)


def _axis(length: int, side: int, device: torch.device) -> _Axis:
    step = max(1, round((1 - OVERLAP) * side))
    # A tensor in place of an int, since a trace would fix min()'s result.
    own_side: Any = (torch.tensor(0) + length).clamp(max=side)
    spare = length - own_side
    gaps = (spare + step - 1) // step
    starts = torch.arange(gaps + 1, device=device) * spare // gaps.clamp(min=1)
    offsets = torch.arange(own_side, device=device)
    indices = starts[:, None] + offsets
    # A window knows least at its edge, where it cuts objects.
    weights = (offsets + 1).minimum(own_side - offsets).float().square()
    blend = (torch.arange(length, device=device)[:, None, None] == indices) * weights
    return _Axis(indices, blend.flatten(1) / blend.sum((1, 2))[:, None])

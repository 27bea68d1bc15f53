"""Many tensors as one, so that one kernel does the work of dozens.

Channels come last, as in the networks' own memory, so that only the joining copies anything.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([_as_row(tensor) for tensor in tensors])


def unflatten(values: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Views of `values`, in the shapes of the tensors that were flattened."""
    rows = values.split([tensor.numel() for tensor in like])
    return [_from_row(row, tensor.shape) for row, tensor in zip(rows, like, strict=True)]


def _as_row(tensor: Tensor) -> Tensor:
    return (tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor).flatten()


def _from_row(row: Tensor, shape: torch.Size) -> Tensor:
    if len(shape) == 4:
        return row.view(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
    return row if len(shape) == 1 else row.view(shape)

"""The file that an interrupted training resumes from: a SHA-256, then safetensors."""

import hashlib
import logging
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Protocol, Self

import torch
from safetensors.torch import load, save
from torch import Tensor

from yolo.config.train import TrainParams
from yolo.errors import UserError
from yolo.models.network import Network
from yolo.training import distributed

DIGEST_BYTES = 32
MAX_TIME_SAVING = 0.02  # share of the training time
PACKAGES = ("torch", "timm", "numpy", "pillow")
CODE = ("yolo.training.", "yolo.models.", "yolo.core.", "yolo.utils.")

logger = logging.getLogger(__name__)


class Guard(Protocol):
    """Both raise if what they cover has changed since the run started."""

    def check(self) -> None: ...
    def check_images(self) -> None: ...


def run_digest(data: list[Path], model: Network, params: TrainParams) -> bytes:
    """Of the params, the starting weights, the data and the code."""
    modules = [module for name, module in sorted(sys.modules.items()) if name.startswith(CODE)]
    digest = hashlib.sha256((model.spec.model_dump_json() + params.model_dump_json()).encode())
    digest.update(" ".join(map(version, PACKAGES)).encode())
    digest.update(_serialised(model.state_dict()))
    for path in (*(Path(str(module.__file__)) for module in modules), *data):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


class Checkpoint:
    """Deleted when its `with` block ends well. Only the main process touches the disk.

    The guard keeps out steps that were taken on other inputs than those of the digest.
    """

    def __init__(self, folder: Path, seconds: float, guard: Guard | None = None) -> None:
        self._folder, self._seconds, self._guard = folder, seconds, guard
        self._path: Path | None = None
        self._due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._path and not error:
            self._path.with_suffix(".partial").unlink(missing_ok=True)
            self._path.unlink(missing_ok=True)

    def open(self, run: bytes, machine: str, device: torch.device) -> dict[str, Tensor]:
        """What was saved of this `run` on such a `machine`; empty if nothing."""
        if self._guard:
            self._guard.check()
        if distributed.broadcast_bytes(run, device) != run:
            rank = distributed.rank()
            raise UserError(f"process {rank} has other params, data or code than process 0")
        content = b""
        if distributed.is_main_process():
            key = hashlib.sha256(run + machine.encode()).hexdigest()[:32]
            self._path = self._folder / f"{key}.checkpoint"
            content = _read_whole(self._path)
        self._due = time.monotonic() + self._seconds
        return load(content) if (content := distributed.broadcast_bytes(content, device)) else {}

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Tensor]) -> None:
        """The last checkpoint stays until the new one is wholly on the disk."""
        if not self._path:
            return
        start, partial = time.monotonic(), self._path.with_suffix(".partial")
        if self._guard:
            self._guard.check_images()
        content = _serialised(state)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.writelines([hashlib.sha256(content).digest(), content])
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise UserError(
                f"could not save a checkpoint of {len(content) / 1e6:.0f} MB in {self._folder}: "
                f"{error.strerror}. The next run resumes from the last whole one"
            ) from None
        cost = time.monotonic() - start
        # An interval of 0 asks for every step, whatever that costs.
        self._due = start + (self._seconds and max(self._seconds, cost / MAX_TIME_SAVING))


def _serialised(state: dict[str, Tensor]) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in state.items()})


def _read_whole(path: Path) -> bytes:
    if not path.exists():
        return b""
    stored = path.read_bytes()
    digest, content = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
    if hashlib.sha256(content).digest() == digest:
        return content
    logger.warning(f"{path} is damaged, so training starts over.")
    return b""

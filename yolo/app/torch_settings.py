"""torch's process-wide settings, which make a run repeatable and quick."""

import ctypes
import os
import platform

import torch

from yolo.config.settings import Settings
from yolo.models.device import choose_device

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # glibc's


def configure_torch(settings: Settings) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.use_deterministic_algorithms(settings.deterministic)
    torch.backends.cudnn.benchmark = not settings.deterministic
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_num_threads(min(settings.workers, torch.get_num_threads()))
    if choose_device(settings).type == "cpu" and platform.libc_ver()[0] == "glibc":
        # glibc hands large blocks back to the kernel, so every step would fault them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(M_MMAP_MAX, 0)

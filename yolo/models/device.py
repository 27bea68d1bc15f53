"""Choosing the device and precision, and making torch repeatable on it."""

import ctypes
import os
import platform

import torch

from yolo.config.settings import Settings
from yolo.errors import UserError


def choose_device(settings: Settings) -> torch.device:
    """CUDA when there is one, unless the settings say otherwise."""
    automatic = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(automatic if settings.device == "auto" else settings.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"YOLO_DEVICE is {device}, but torch sees {torch.cuda.device_count()} GPUs")
    return device


def prepare_device(settings: Settings) -> torch.device:
    device = choose_device(settings)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.use_deterministic_algorithms(settings.deterministic)
    torch.backends.cudnn.benchmark = not settings.deterministic
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.set_num_threads(min(settings.workers, torch.get_num_threads()))
    if device.type == "cpu":
        _keep_freed_memory()
    return device


def training_precision(device: torch.device, gains_on_cpu: bool, settings: Settings) -> torch.dtype:
    """Half precision only where the hardware makes it faster."""
    if settings.precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[settings.precision]
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return torch.bfloat16 if native else torch.float16
    pays = gains_on_cpu and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if pays else torch.float32


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return f"CPU ({torch.get_num_threads()} threads)"


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_max, 0)

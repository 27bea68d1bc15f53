"""Choosing the device and precision."""

import logging
from functools import cache

import torch

from yolo.config.settings import Settings
from yolo.errors import UserError
from yolo.models.cuda_support import cuda_fault
from yolo.models.fusion import ConvNorm
from yolo.models.network import Network

logger = logging.getLogger(__name__)


def choose_device(settings: Settings) -> torch.device:
    """CUDA when there is a card that torch can use, unless the settings say otherwise."""
    if settings.device == "auto":
        return _best_device()
    device = torch.device(settings.device)
    if device.type == "cuda":
        if fault := cuda_fault(device.index or 0):
            raise UserError(f"{device} is asked for, but {fault}")
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise UserError(f"{device} is asked for, but torch sees {count} GPUs")
    return device


@cache  # so that it warns once
def _best_device() -> torch.device:
    if fault := cuda_fault(0):
        logger.warning(f"The GPU is not used, since {fault}")
    return torch.device("cuda" if torch.cuda.is_available() and not fault else "cpu")


def move_to(network: Network, device: torch.device) -> list[ConvNorm]:
    """Gives the layers to fuse there."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.fusable_layers()


def training_precision(device: torch.device, gains_on_cpu: bool, settings: Settings) -> torch.dtype:
    """Half precision only where the hardware makes it faster."""
    if settings.precision != "auto":
        return getattr(torch, settings.precision)
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return torch.bfloat16 if native else torch.float16
    pays = gains_on_cpu and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if pays else torch.float32


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return f"CPU ({torch.get_num_threads()} threads)"

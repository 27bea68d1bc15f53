"""Choosing the device and precision."""

import torch

from yolo.config.settings import Settings
from yolo.errors import UserError
from yolo.models.fusion import ConvNorm
from yolo.models.network import Network


def choose_device(settings: Settings) -> torch.device:
    """CUDA when there is one, unless the settings say otherwise."""
    automatic = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(automatic if settings.device == "auto" else settings.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"{device} is asked for, but torch sees {torch.cuda.device_count()} GPUs")
    return device


def move_to(network: Network, device: torch.device) -> list[ConvNorm]:
    """Gives the layers to fuse there. A GPU would spend more on the extra kernels than it saves."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.fusable_layers() if device.type == "cpu" else []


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

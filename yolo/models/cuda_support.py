"""Why the installed torch cannot use a machine's NVIDIA card, and which torch can."""

import shutil
import subprocess
from importlib.metadata import version

import torch

MIN_DRIVERS = {12: 525, 13: 580}  # for each major version of CUDA
OLDER_BUILD, USUAL_BUILD = "cu126", "cu130"  # the first also runs on cards from before 2018


def cuda_fault(index: int) -> str | None:
    """None if the card is usable, or if there is none."""
    if torch.version.hip:
        return None
    is_seen = torch.cuda.is_available() and index < torch.cuda.device_count()
    return _card_fault(index) if is_seen else _driver_fault()


def _card_fault(index: int) -> str | None:
    major, minor = torch.cuda.get_device_capability(index)
    # Such as sm_75, sm_90a and compute_120.
    oldest = min(int(name.split("_")[1].rstrip("af")) for name in torch.cuda.get_arch_list())
    if 10 * major + minor >= oldest:
        return None
    return (
        f"{torch.cuda.get_device_name(index)} has compute capability {major}.{minor}, but torch "
        f"{torch.__version__} needs {oldest / 10} or more. Run: {_install(OLDER_BUILD)}"
    )


def _driver_fault() -> str | None:
    if not (driver := _driver_version()):
        return None
    build = USUAL_BUILD if driver >= MIN_DRIVERS[13] else OLDER_BUILD
    if not torch.version.cuda:
        return f"torch {torch.__version__} is built without CUDA. Run: {_install(build)}"
    needed = MIN_DRIVERS.get(int(torch.version.cuda.split(".")[0]), 0)
    if driver >= needed:  # the card is hidden on purpose, as by CUDA_VISIBLE_DEVICES
        return None
    other_way = f", or run: {_install(build)}" if driver >= MIN_DRIVERS[12] else ""
    return (
        f"the NVIDIA driver is {driver}, but torch {torch.__version__} needs {needed} or later. "
        f"Update the driver{other_way}"
    )


def _driver_version() -> int | None:
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=driver_version", "--format=csv,noheader"]
    major = subprocess.run(query, capture_output=True, text=True).stdout.partition(".")[0]
    return int(major) if major.isdecimal() else None


def _install(build: str) -> str:
    pins = (
        f"{name}=={version(name).partition('+')[0]}+{build}" for name in ("torch", "torchvision")
    )
    return f"pip install {' '.join(pins)} --index-url https://download.pytorch.org/whl/{build}"

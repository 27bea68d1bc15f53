"""Distributed data-parallel training under torchrun. A lone process has a world size of 1."""

import os
import shlex
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn

from yolo.config.settings import Settings
from yolo.errors import UserError
from yolo.models.device import choose_device


def needs_launch(settings: Settings) -> bool:
    wanted = settings.processes > 1 or bool(settings.torchrun)
    return wanted and not distributed.is_torchelastic_launched()


def launch(module: str, settings: Settings) -> None:
    """Run `python -m module` in each of this machine's processes, until all end or one fails."""
    from torch.distributed import run as torchrun
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    device, gpus = choose_device(settings), torch.cuda.device_count()
    if device.type == "cuda" and (device.index or 0) + settings.processes > gpus:
        raise UserError(
            f"YOLO_PROCESSES is {settings.processes}, one for each GPU from {device} on, "
            f"but torch sees {gpus} GPUs"
        )
    threads = str(max(1, settings.workers // settings.processes))
    os.environ.update(YOLO_WORKERS=threads, OMP_NUM_THREADS=threads)
    where = shlex.split(settings.torchrun) or ["--standalone", "--local-addr=127.0.0.1"]
    arguments = [f"--nproc-per-node={settings.processes}", *where, "--module", module]
    try:
        torchrun.run(torchrun.parse_args(arguments))
    except ChildFailedError as error:
        failed, failure = error.get_first_failure()
        raise UserError(
            f"training process {failed} ended with status {failure.exitcode}. "
            "The next run resumes from the last checkpoint"
        ) from None
    except SignalException:
        raise KeyboardInterrupt from None


@contextmanager
def process_group(settings: Settings) -> Iterator[Settings]:
    """The settings of this process, with a GPU of its own."""
    if not distributed.is_torchelastic_launched():
        yield settings
        return
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    device = choose_device(settings)
    if device.type == "cuda":
        device = torch.device("cuda", (device.index or 0) + int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield settings.model_copy(update={"device": str(device)})
    distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_main_process() -> bool:
    return rank() == 0


def data_parallel(model: nn.Module) -> nn.Module:
    if world_size() == 1:
        return model
    return nn.parallel.DistributedDataParallel(model)


def all_reduce_mean(values: Tensor) -> Tensor:
    if world_size() == 1:
        return values
    distributed.all_reduce(values)
    return values / world_size()


def all_gather(values: Tensor) -> Tensor:
    """Every process's `values`, end to end."""
    if world_size() == 1:
        return values
    parts = [torch.empty_like(values) for _ in range(world_size())]
    distributed.all_gather(parts, values)
    return torch.cat(parts)


def broadcast_bytes(content: bytes, device: torch.device) -> bytes:
    """Process 0's bytes, for every process. torch's own call for objects would unpickle."""
    if world_size() == 1:
        return content
    length = torch.tensor(len(content), device=device)
    distributed.broadcast(length, 0)
    if not length:
        return b""
    buffer = bytearray(content if is_main_process() else int(length))
    tensor = torch.frombuffer(buffer, dtype=torch.uint8).to(device)
    distributed.broadcast(tensor, 0)
    return tensor.cpu().numpy().tobytes()


def _end_with_parent(parent: int) -> None:
    """torchrun's workers would outlive a killed run, and write into the next one."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)

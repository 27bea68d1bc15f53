"""Images a second in training, and latency, on one card. It needs no dataset."""

import statistics
import time
from argparse import ArgumentParser
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.steps import generated_images, training_steps
from yolo import Detector
from yolo.app.program import entry_point
from yolo.app.torch_settings import configure_torch
from yolo.config.detect import DetectParams
from yolo.config.networks.yolo import YoloParams
from yolo.config.settings import Settings, load_settings
from yolo.core.manifest import Manifest
from yolo.models.device import choose_device, describe_device
from yolo.models.file import save_model
from yolo.params import Params
from yolo.presets import TRANSFORMER

BACKBONES = {YoloParams().backbone: 8, TRANSFORMER: 32}  # each with its `frozen_stride`
HEADS = "backbone", "precision", "batch", "training, images a second", "latency at 256 px"
WARM_UP = 3


def images_a_second(
    manifest: Manifest, params: Params, settings: Settings, seconds: float, model: Path
) -> float:
    """With the host's augmentation, and without start-up. It leaves the weights in `model`."""
    with training_steps(manifest, params, settings) as (trainer, batches):
        for batch in islice(batches, WARM_UP):
            trainer.step(batch)
        trainer.losses.cpu()  # waits for the device
        start = time.perf_counter()
        for batch in batches:
            trainer.step(batch)
            if time.perf_counter() - start > seconds:
                break
        trainer.losses.cpu()
        took = time.perf_counter() - start
    save_model(trainer.model, model)
    return (trainer.steps_done - WARM_UP) * params.train.batch_size / took


def latency(model: Path, settings: Settings, seconds: float) -> float:
    """Of `Detector` on one array, without flip test-time augmentation: the median, in ms."""
    detector = Detector.load(model, params=DetectParams(mirror=False), settings=settings)
    picture = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    return 1000 * statistics.median(_times(lambda: detector(picture), seconds)[WARM_UP:])


def _times(work: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times[WARM_UP:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu rehearses it without a card")
    parser.add_argument("--seconds", type=float, default=6, help="for each figure")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 128])
    options = parser.parse_args()
    settings = load_settings().model_copy(update={"device": options.device})
    device = choose_device(settings)
    configure_torch(settings)
    has_bfloat16 = device.type == "cpu" or torch.cuda.is_bf16_supported(including_emulation=False)
    precisions = ["float32", "float16", *(["bfloat16"] if has_bfloat16 else [])]

    print(
        f"{describe_device(device)}, torch {torch.__version__}, {settings.workers} host threads\n"
    )
    for row in HEADS, ["---"] * len(HEADS):
        print(f"| {' | '.join(row)} |")
    with TemporaryDirectory() as folder:
        manifest = generated_images(Path(folder), 4 * max(options.batch_sizes), settings)
        model = Path(folder) / "model.safetensors"
        for backbone, frozen_stride in BACKBONES.items():
            for precision in precisions:
                chosen = settings.model_copy(update={"precision": precision})
                for batch_size in options.batch_sizes:
                    train = {"batch_size": batch_size, "frozen_stride": frozen_stride}
                    train |= {"epochs": 1000, "start_scale": 1}
                    params = Params.model_validate(
                        {"model": {"backbone": backbone}, "train": train}
                    )
                    speed = images_a_second(manifest, params, chosen, options.seconds, model)
                    wait = latency(model, chosen, options.seconds / 6)
                    figures = f"{precision} | {batch_size} | {speed:,.0f} | {wait:.1f} ms"
                    print(f"| {backbone.partition('.')[0]} | {figures} |", flush=True)


if __name__ == "__main__":
    with entry_point():
        main()

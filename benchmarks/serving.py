"""How fast trained models detect: one picture in ONNX Runtime, and a folder by a whole process."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import measure, stage
from benchmarks.peer import Peer, last_weights
from yolo.app.paths import ONNX_MODEL
from yolo.core.pictures import read_square
from yolo.inference.onnx_engine import open_session

LATENCY_ROUNDS, LATENCY_PICTURES = 5, 60
FOLDER_ROUNDS = 3


def export_all(
    ours: dict[str, Path], peers: dict[str, Path], peer: Peer, size: int
) -> dict[str, Path]:
    """The ONNX model of each run's folder. The peer's has fixed shapes, which is its fastest."""
    for folder in ours.values():
        stage("export", folder)
    for folder in peers.values():
        peer.job("export", folder, model=last_weights(folder), imgsz=size)
    return {name: folder / ONNX_MODEL for name, folder in ours.items()} | {
        name: last_weights(folder).with_suffix(".onnx") for name, folder in peers.items()
    }


def latencies(models: dict[str, Path], pictures: list[Path], threads: int) -> dict[str, float]:
    """Median milliseconds at batch 1. The models take turns, one session at a time."""
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(LATENCY_ROUNDS):
        for name, path in models.items():
            session = open_session(path.read_bytes(), threads, spinning=True)
            (wanted,) = session.get_inputs()
            for picture in pictures[:LATENCY_PICTURES]:
                pixels = read_square(picture, wanted.shape[2])[0][None]
                if "float" in wanted.type:  # the peer leaves this to its caller, so it is not timed
                    pixels = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255
                start = time.perf_counter()
                session.run(None, {wanted.name: pixels})
                times[name].append(1000 * (time.perf_counter() - start))
            del session
    return {name: median(values) for name, values in times.items()}


def folder_seconds(
    ours: dict[str, Path], peers: dict[str, Path], peer: Peer, size: int, pictures: Path
) -> dict[str, float]:
    """Median seconds from a folder of JPEGs to a JSON file. The peer runs as ONNX and as torch."""

    def predict(folder: Path) -> float:
        shutil.rmtree(folder / "found", ignore_errors=True)
        command = ["python", "-m", "yolo", "predict", str(ONNX_MODEL), str(pictures), "-o", "found"]
        return measure(command, folder).seconds

    def peer_predict(folder: Path, suffix: str, batch: int) -> float:
        models = [last_weights(folder).with_suffix(suffix)]
        options = {"folder": pictures, "imgsz": size, "batch": batch}
        return peer.job("detect", folder, models=models, **options).seconds

    jobs: dict[str, Callable[[], float]] = {n: partial(predict, f) for n, f in ours.items()}
    for name, folder in peers.items():
        jobs[f"{name}, ONNX"] = partial(peer_predict, folder, ".onnx", 1)
        jobs[f"{name}, torch"] = partial(peer_predict, folder, ".pt", 16)
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(FOLDER_ROUNDS)]
    return {name: median(times[name] for times in rounds) for name in jobs}

"""How fast trained models detect: one picture in ONNX Runtime, and a folder by a whole process."""

import shutil
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import ROOT, measure, stage
from benchmarks.peer import Peer
from yolo.app.paths import ONNX_MODEL
from yolo.config.settings import load_settings
from yolo.core.pictures import read_square
from yolo.inference.onnx_engine import open_session

PEERS, SIZE = ("yolo11n", "yolo26n"), 256
LATENCY_ROUNDS, LATENCY_PICTURES = 5, 60
FOLDER_ROUNDS = 3


def latencies(models: dict[str, Path], pictures: list[Path], threads: int) -> dict[str, float]:
    """Median milliseconds for one square of SIZE. The models take turns, one session at a time."""
    times: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(LATENCY_ROUNDS):
        for name, path in models.items():
            session = open_session(path.read_bytes(), threads, spinning=True)
            (wanted,) = session.get_inputs()
            for picture in pictures[:LATENCY_PICTURES]:
                pixels = read_square(picture, SIZE)[0][None]
                if "float" in wanted.type:  # the peer leaves this to its caller, so it is not timed
                    pixels = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255
                start = time.perf_counter()
                session.run(None, {wanted.name: pixels})
                times[name].append(1000 * (time.perf_counter() - start))
            del session
    return {name: median(values) for name, values in times.items()}


def folder_seconds(
    projects: list[Path], peer: Peer, work: Path, pictures: Path
) -> dict[str, float]:
    """Median seconds from a folder of JPEGs to a JSON file. The peer runs as ONNX and as torch."""

    def predict(project: Path) -> float:
        shutil.rmtree(project / "found", ignore_errors=True)
        command = ["python", "-m", "yolo", "predict", str(ONNX_MODEL), str(pictures), "-o", "found"]
        return measure(command, project).seconds

    def peer_predict(model: str, batch: int) -> float:
        return peer.job(
            "detect", work, model=model, folder=pictures, imgsz=SIZE, batch=batch
        ).seconds

    jobs: dict[str, Callable[[], float]] = {one.name: partial(predict, one) for one in projects}
    for name in PEERS:
        jobs[f"{name}, ONNX"] = partial(peer_predict, f"{name}.onnx", 1)
        jobs[f"{name}, torch"] = partial(peer_predict, f"{name}.pt", 16)
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(FOLDER_ROUNDS)]
    return {name: median(times[name] for times in rounds) for name in jobs}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="a folder of JPEGs")
    parser.add_argument("projects", type=Path, nargs="+", help="each with a trained model")
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    options, work = parser.parse_args(), ROOT / "build/serving"
    work.mkdir(parents=True, exist_ok=True)
    peer = Peer(options.peer_python.absolute(), "cpu", load_settings().workers)
    for project in options.projects:
        stage("export", project)
    for name in PEERS:
        peer.job("export", work, name=name, imgsz=SIZE)  # with fixed shapes, which is its fastest
    models = {project.name: project / ONNX_MODEL for project in options.projects}
    models |= {name: work / f"{name}.onnx" for name in PEERS}
    pictures = options.pictures.absolute()
    for name, milliseconds in latencies(models, sorted(pictures.iterdir()), peer.threads).items():
        print(f"one picture, {name}: {milliseconds:.1f} ms")
    for name, seconds in folder_seconds(options.projects, peer, work, pictures).items():
        print(f"the folder, {name}: {seconds:.1f} s")


if __name__ == "__main__":
    main()

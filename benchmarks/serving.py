"""How fast trained models detect: one picture in ONNX Runtime, and a folder by a whole process."""

import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.turns import exported_peer, onnx_files, parser_for, predict, print_medians
from yolo.core.pictures import read_square
from yolo.inference.runtime import open_session

PEERS, SIZE = ["yolo11n", "yolo26n"], 256
LATENCY_ROUNDS, LATENCY_PICTURES = 5, 60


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


def main() -> None:
    parser = parser_for(__doc__, rounds=3)
    parser.add_argument("--peers", nargs="+", default=PEERS)
    options = parser.parse_args()
    work, pictures = options.work.absolute(), options.pictures.absolute()
    peer = exported_peer(options.peer_python, work, options.peers, SIZE)
    ours = onnx_files(options.models)
    models = ours | {name: work / f"{name}.onnx" for name in options.peers}
    for name, milliseconds in latencies(models, sorted(pictures.iterdir()), peer.threads).items():
        print(f"one picture, {name}: {milliseconds:.2f} ms")

    jobs = {name: partial(predict, work, path, pictures) for name, path in ours.items()}
    detect = partial(peer.job, "detect", work, folder=pictures, imgsz=SIZE)
    for name in options.peers:
        jobs[f"{name}.onnx"] = partial(detect, model=f"{name}.onnx", batch=1)
        jobs[f"{name}.pt"] = partial(detect, model=f"{name}.pt", batch=16)
    print_medians("the folder", jobs, options.rounds)


if __name__ == "__main__":
    main()

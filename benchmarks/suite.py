"""Every dataset from `init`, with nothing set by hand, beside a pretrained Ultralytics model."""

import shutil
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.measure import ROOT
from benchmarks.originals import originals
from benchmarks.ours import train_ours
from benchmarks.peer import Peer
from benchmarks.runs import Run, remembered
from yolo.config.data import DataParams
from yolo.config.settings import load_settings
from yolo.models.device import choose_device

# Each dataset's folder, and its scored split.
DATASETS = {
    "aquarium": ("suite/aquarium", "val"),
    "thermal": ("suite/thermal", "val"),
    "chess": ("suite/chess", "val"),
    "orchard": ("suite/orchard", "val"),
    "bccd": ("bccd", "test"),
}
PEER_WEIGHTS, PEER_SIZE = "peer/yolov5nu-coco-body.pt", 640
TIMES_OURS = 2  # at least
MARGIN = 1.15  # the peer rounds its time to whole epochs


class Suite:
    """On a CPU each run has one thread, and its time is CPU time, so several can run at once."""

    def __init__(self, data: Path, work: Path, peer_python: Path, weights: list[Path]) -> None:
        self.data, self.work, self.weights = data, work, [data / PEER_WEIGHTS, *weights]
        settings = load_settings()
        device = choose_device(settings)
        self.on_cpu = device.type == "cpu"
        self.runs_at_once, threads = (settings.workers, 1) if self.on_cpu else (1, settings.workers)
        self.peer = Peer(peer_python, str(device), threads)

    def seconds(self, run: Run) -> float:
        return run.cpu_seconds if self.on_cpu else run.seconds

    def rows(self, name: str) -> Iterator[list[str]]:
        folder, split = DATASETS[name]
        source = self.data / folder
        train, val = originals(source, DataParams(classes=[], min_area=0, val_split=split))
        work = partial(
            train_ours,
            changes=[f"data.val_split={split}"],
            data=source,
            originals=val,
            YOLO_WORKERS=str(self.peer.threads),
        )
        ours = remembered(self.work / name / "yolo-dvc", work)
        yield self._row(name, "yolo-dvc", ours)

        least = TIMES_OURS * self.seconds(ours)
        options = {"imgsz": PEER_SIZE, "time": MARGIN * least / 3600}
        for weights in self.weights:
            place = self.work / name / weights.stem
            work = partial(
                self.peer.train, model=str(weights), train=train, val=val, options=options
            )
            if self.seconds(remembered(place, work)) < least:  # kept from when we were quicker
                shutil.rmtree(place)
            yield self._row(name, weights.stem, remembered(place, work))

    def _row(self, dataset: str, detector: str, run: Run) -> list[str]:
        figures = [f"{run.metrics[key]:.3f}" for key in ("map", "map50", "precision", "recall")]
        return [dataset, detector, f"{self.seconds(run):,.0f} s", f"{run.epochs:g}", *figures]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds suite/, bccd/ and peer/")
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "build/suite",
        help="finished runs are kept here; after a change, delete its */yolo-dvc folders",
    )
    parser.add_argument(
        "--weights", type=Path, nargs="*", default=[], help="more peers, such as yolo26n.pt"
    )
    options = parser.parse_args()
    paths = (path.absolute() for path in (options.data, options.work, options.peer_python))
    suite = Suite(*paths, weights=[path.absolute() for path in options.weights])  # type: ignore[misc]
    with ThreadPoolExecutor(suite.runs_at_once) as pool:
        tables = list(pool.map(lambda name: list(suite.rows(name)), options.only))
    heads = ["dataset", "detector", "training", "epochs", "`map`", "`map50`", "precision", "recall"]
    for row in [heads, ["---"] * len(heads), *(row for table in tables for row in table)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()

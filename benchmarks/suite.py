"""Every dataset from `init`, with nothing set by hand, beside a pretrained Ultralytics model."""

from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.measure import ROOT
from benchmarks.originals import originals
from benchmarks.ours import train_ours
from benchmarks.peer import Peer
from benchmarks.runs import RECORD, Run, remembered
from yolo.config.data import DataParams
from yolo.config.settings import load_settings
from yolo.core.manifest import Manifest
from yolo.models.device import choose_device
from yolo.presets import PRESETS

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
        self.data, self.work, self.weights = data, work, weights
        settings = load_settings()
        device = choose_device(settings)
        self.on_cpu = device.type == "cpu"
        self.runs_at_once, threads = (settings.workers, 1) if self.on_cpu else (1, settings.workers)
        self.peer = Peer(peer_python, str(device), threads)

    def seconds(self, run: Run) -> float:
        return run.cpu_seconds if self.on_cpu else run.seconds

    def rows(self, name: str, presets: list[str]) -> Iterator[list[str]]:
        folder, split = DATASETS[name]
        source = self.data / folder
        train, val = originals(source, DataParams(classes=[], min_area=0, val_split=split))
        for preset in presets:
            work = partial(
                train_ours,
                changes=[f"data.val_split={split}"],
                data=source,
                originals=val,
                preset=preset,
                YOLO_WORKERS=str(self.peer.threads),
            )
            yield self._row(name, preset, ours := remembered(self.work / name / preset, work))
            for weights in self.weights if preset == "balanced" else []:
                peer = self._peer_run(name, weights, train, val, TIMES_OURS * self.seconds(ours))
                yield self._row(name, weights.stem, peer)

    def _peer_run(
        self, name: str, weights: Path, train: Manifest, val: Manifest, least: float
    ) -> Run:
        """The first of its kept runs that took the `least` seconds, or a new one beside them."""
        options = {"imgsz": PEER_SIZE, "time": MARGIN * least / 3600}
        work = partial(self.peer.train, model=str(weights), train=train, val=val, options=options)
        for attempt in count(1):
            place = self.work / name / f"{weights.stem}-{attempt}"
            was_kept = (place / RECORD).exists()
            if self.seconds(run := remembered(place, work)) >= least or not was_kept:
                break
        return run

    def _row(self, dataset: str, detector: str, run: Run) -> list[str]:
        figures = [f"{run.metrics[key]:.3f}" for key in ("map", "map50", "precision", "recall")]
        latency = f"{1000 * run.metrics['latency']:,.0f} ms" if "latency" in run.metrics else ""
        return [dataset, detector, f"{self.seconds(run):,.0f} s", *figures, latency]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds suite/, bccd/ and peer/")
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "build/suite",
        help="finished runs are kept here; after a change, delete the presets' folders",
    )
    parser.add_argument(
        "--weights", type=Path, nargs="*", default=[], help="more peers, such as yolo26n.pt"
    )
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["balanced"])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    peers = [] if options.no_peer else [options.data / PEER_WEIGHTS, *options.weights]
    paths = (path.absolute() for path in (options.data, options.work, options.peer_python))
    suite = Suite(*paths, weights=[path.absolute() for path in peers])  # type: ignore[misc]
    with ThreadPoolExecutor(suite.runs_at_once) as pool:
        tables = list(pool.map(lambda name: list(suite.rows(name, options.presets)), options.only))
    heads = ["dataset", "detector", "training", "`map`", "`map50`", "precision", "recall"]
    heads.append("a picture")
    for row in [heads, ["---"] * len(heads), *(row for table in tables for row in table)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()

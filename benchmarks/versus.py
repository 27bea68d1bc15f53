"""yolo-dvc and Ultralytics in turn, on the same extracted images, size and threads."""

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks import coco_sized
from benchmarks.measure import ROOT
from benchmarks.ours import extracted, train_ours
from benchmarks.peer import Peer
from benchmarks.runs import Run, remembered
from benchmarks.serving import export_all, folder_seconds, latencies
from benchmarks.versus_page import Results, write_page
from yolo.config.settings import load_settings
from yolo.models.device import choose_device, describe_device

PEERS = "yolo11n", "yolo26n"
SEEDS = (0, 1, 2)
# docs/training.md explains these settings.
SETTINGS = {
    "default": [],
    "short": ["train.epochs=6", "detect.mirror=false"],
    "fast": ["train.epochs=10", "detect.mirror=false", "data.image_size=192"],
    "scratch": [
        *("model.pretrained=false", "train.epochs=45"),
        *("train.learning_rate=0.005", "train.start_scale=0.5"),
    ],
}
SERVED = ("default", "short", "fast")
BCCD = ["data.classes=[]", "data.min_area=0", "data.val_split=test", "model.grid_size=16"]
GPU_SETTING = [
    "data.backgrounds=0",
    "train.epochs=33",
    "train.batch_size=128",
    "train.start_scale=1",
]


class Benchmark:
    def __init__(self, options: Namespace) -> None:
        settings = load_settings()
        self.work, self.data = options.work.absolute(), options.data.absolute()
        self.skipped, self.device = options.skip, choose_device(settings)
        self.peer = Peer(options.peer_python.absolute(), str(self.device), settings.workers)
        self.peers = {name: f"{name}.yaml" for name in PEERS}
        self.peers |= {path.name: str(path.absolute()) for path in options.weights}
        self.results = Results(describe_device(self.device))

    def run(self, dataset: str, row: str, name: str, work: Callable[[Path], Run]) -> None:
        if not any(fnmatch(f"{dataset}/{name}", pattern) for pattern in self.skipped):
            run = remembered(self.work / dataset / name, work)
            self.results.runs.setdefault(dataset, {}).setdefault(row, []).append(run)

    def ours(self, dataset: str, name: str, changes: list[str]) -> None:
        for seed in SEEDS:
            work = partial(train_ours, changes=[*changes, f"train.seed={seed}"])
            self.run(dataset, f"yolo-dvc, {name}", f"{name}-{seed}", work)

    def theirs(self, dataset: str, changes: list[str], **options: float) -> None:
        train, val = extracted(self.work / dataset / "images", changes)
        for name, model in self.peers.items():
            work = partial(self.peer.train, model=model, train=train, val=val, options=options)
            self.run(dataset, name, name, work)

    def theirs_by_the_clock(self, dataset: str, changes: list[str], times_ours: float) -> None:
        if runs := self.results.runs.get(dataset, {}).get("yolo-dvc, default"):
            hours = mean(run.final.seconds for run in runs) / 3600
            self.theirs(dataset, changes, time=times_ours * hours)

    def coco_subset(self) -> None:
        source = [f"data.source={self.data / 'coco-subset'}"]
        for name, changes in SETTINGS.items():
            self.ours("coco-subset", name, source + changes)
        self.theirs_by_the_clock("coco-subset", source, times_ours=2)

    def bccd(self) -> None:
        changes = [f"data.source={self.data / 'bccd'}", *BCCD]
        self.ours("bccd", "default", changes)
        self.theirs_by_the_clock("bccd", changes, times_ours=1)

    def gpu_throughput(self) -> None:
        """4,000 generated training images. Only the speeds mean anything."""
        dataset = self.work / "generated/dataset"
        shutil.rmtree(dataset, ignore_errors=True)
        coco_sized.generate(dataset, scale=1)
        changes = [f"data.source={dataset}", *GPU_SETTING]
        for name, deterministic in (("deterministic", "true"), ("not-deterministic", "false")):
            work = partial(train_ours, changes=changes, YOLO_DETERMINISTIC=deterministic)
            self.run("generated", f"yolo-dvc, {name}", name, work)
        self.theirs("generated", changes, epochs=33, batch=128)

    def serving(self) -> None:
        """A peer's speed is its network's, so its `bccd` model stands in for a skipped one."""
        ours = {f"yolo-dvc, {name}": self.work / f"coco-subset/{name}-0" for name in SERVED}
        ours = {row: folder for row, folder in ours.items() if (folder / "run.json").exists()}
        peers = {
            name: self.work / dataset / name
            for dataset in ("bccd", "coco-subset")
            for name in PEERS
            if name in self.results.runs.get(dataset, {})
        }
        on_cpu, size = Peer(self.peer.python, "cpu", self.peer.threads), 256
        pictures = self.data / "coco-subset/val"
        models = export_all(ours, peers, on_cpu, size)
        self.results.latencies = latencies(models, sorted(pictures.iterdir()), on_cpu.threads)
        self.results.folder_seconds = folder_seconds(ours, peers, on_cpu, size, pictures)
        self.results.folder_pictures = len(list(pictures.iterdir()))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco-subset/ and bccd/")
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "build/versus",
        help="finished runs are kept here and not repeated; delete it after any change",
    )
    parser.add_argument("--output", type=Path, default=ROOT / "docs")
    parser.add_argument(
        "--weights", type=Path, nargs="*", default=[], help="more peers, from your own .pt files"
    )
    parser.add_argument(
        "--skip", nargs="*", default=[], help="runs, such as 'bccd/*' or coco-subset/yolo26n"
    )
    options = parser.parse_args()
    benchmark = Benchmark(options)
    benchmark.coco_subset()
    benchmark.bccd()
    if benchmark.device.type == "cuda":
        benchmark.gpu_throughput()
    benchmark.serving()
    print(write_page(benchmark.results, options.output).read_text())


if __name__ == "__main__":
    main()

"""coco-subset with the default params, its plan's, and the fast setting of docs/training.md."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from benchmarks.measure import ROOT
from benchmarks.ours import train_ours
from benchmarks.runs import remembered

FAST = ["train.epochs=10", "detect.mirror=false", "data.image_size=192"]
PLANNED = ["data.image_size=384", "model.anchors=auto", "detect.nms_iou=0.55"]  # by `yolo-dvc plan`
SETTINGS = {f"default-{seed}": [f"train.seed={seed}"] for seed in range(3)}
SETTINGS |= {"planned": PLANNED, "fast": FAST}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--work", type=Path, default=ROOT / "build/photographs")
    options = parser.parse_args()
    source = f"data.source={options.dataset.absolute()}"
    for name, changes in SETTINGS.items():
        work = partial(train_ours, changes=[source, *changes])
        print(f"{name}: {remembered(options.work.absolute() / name, work)}", flush=True)


if __name__ == "__main__":
    main()

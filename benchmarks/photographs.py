"""coco-subset with the default params, and with the plan of each preset."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from benchmarks.measure import ROOT
from benchmarks.ours import train_ours
from benchmarks.runs import remembered
from yolo.presets import PRESETS

SEEDS = {f"default-{seed}": seed for seed in range(3)}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--work", type=Path, default=ROOT / "build/photographs")
    parser.add_argument("--only", nargs="+", choices=[*SEEDS, *PRESETS], default=[*SEEDS, *PRESETS])
    options = parser.parse_args()
    for name in options.only:
        changes = [f"data.source={options.dataset.absolute()}", f"train.seed={SEEDS.get(name, 0)}"]
        work = partial(train_ours, changes=changes, preset=name if name in PRESETS else None)
        print(f"{name}: {remembered(options.work.absolute() / name, work)}", flush=True)


if __name__ == "__main__":
    main()

"""Time each stage through `dvc repro`, then a new threshold, and print the metrics.

python -m benchmarks.pipeline data.source=/datasets/coco-subset train.seed=1
"""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measure import copy_project, measure, set_params


def main(changes: list[str]) -> None:
    with TemporaryDirectory() as folder:
        project = copy_project(Path(folder))
        set_params(project, changes)
        for name in ("extract", "train", "detect", "evaluate", "plot", "trace", "export"):
            print(f"{name}: {measure(['dvc', 'repro', name], project)}", flush=True)
        print(f"the report: {(project / 'reports/index.html').stat().st_size / 1e6:.1f} MB")
        print(json.loads((project / "metrics/detection.json").read_text()))

        times = []
        for threshold in (0.3, 0.35, 0.4):
            set_params(project, [f"evaluate.threshold={threshold}"])
            times.append(measure(["dvc", "repro"], project).seconds)
        print(f"a new threshold: {median(times):.1f} s (median of {len(times)})")


if __name__ == "__main__":
    main(sys.argv[1:])

"""Extraction against the usual script, and streamed training, at COCO's size and a tenth of it.

python -m benchmarks.scale
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import copy_project, measure, set_params, stage

RUNS = 3


def compare(scale: float, project: Path) -> None:
    dataset = project / "data" / "generated"
    # In a process of its own: a child starts with its parent's peak memory.
    measure(["python", "-m", "benchmarks.coco_sized", str(dataset), str(scale)], project)
    set_params(project, [f"data.source={dataset}", "data.backgrounds=0", "train.epochs=1"])
    megabytes = sum(path.stat().st_size for path in dataset.glob("annotations/*")) / 1e6
    print(f"{scale:g} of COCO's size, {megabytes:.0f} MB of annotations")

    ours, usual = [], []
    for _ in range(RUNS):
        for output in ("data/extracted", "usual"):
            shutil.rmtree(project / output, ignore_errors=True)
        ours.append(stage("extract", project))
        script = ["python", "-m", "benchmarks.usual_script", str(dataset), "usual"]
        usual.append(measure(script, project))
    counts = [len(list(project.glob(f"{out}/[tv]*/*.jpg"))) for out in ("data/extracted", "usual")]
    our_cost, usual_cost = sorted(ours)[RUNS // 2], sorted(usual)[RUNS // 2]
    print(f"  extract:      {our_cost}, {counts[0]} images")
    print(f"  usual script: {usual_cost}, {counts[1]} images")
    print(f"  speed-up:     {usual_cost.seconds / our_cost.seconds:.2f}")
    print(f"  one epoch in memory: {stage('train', project)}")
    print(f"  one epoch streamed:  {stage('train', project, YOLO_IMAGE_MEMORY_GB='0')}", flush=True)


if __name__ == "__main__":
    for share in (0.1, 1.0):
        with TemporaryDirectory() as folder:
            compare(share, copy_project(Path(folder)))

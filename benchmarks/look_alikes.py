"""`false_alarm_rate` on those of coco-subset's backgrounds that show a look-alike.

python -m benchmarks.look_alikes /datasets/coco-subset build/photographs/default-*
"""

import sys
from pathlib import Path

import numpy as np

from yolo.app.paths import DETECTIONS, VAL
from yolo.config.detect import DEFAULT_THRESHOLD
from yolo.core.manifest import read_detections, read_manifest
from yolo.data.folder.read import read_folder
from yolo.evaluation.rates import counted_detections

LOOK_ALIKES = {"dog", "train", "truck", "cake"}


def main(dataset: Path, *projects: Path) -> None:
    names = [
        image.find().name
        for image in read_folder(dataset).splits["val"]
        if any(annotation.label in LOOK_ALIKES for annotation in image.annotations)
    ]
    for project in projects:
        val, detections = read_manifest(project / VAL), read_detections(project / DETECTIONS)
        images = np.flatnonzero(np.isin(val.source_names, names) & (val.object_counts == 0))
        alarms = counted_detections(detections, val, DEFAULT_THRESHOLD).images
        print(f"{project.name}: {np.isin(images, alarms).mean():.3f} of {len(images)} images")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""Ultralytics, driven from outside: it lives in an environment of its own."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.measure import Cost, measure
from benchmarks.runs import Run, score
from yolo.core.boxes import Detections, to_yolo
from yolo.core.manifest import Manifest

JOB = Path(__file__).with_name("peer_job.py")
VALIDATION = {"conf": 0.001, "iou": 0.7, "max_det": 300}  # the defaults of its own `val`


@dataclass(frozen=True)
class Peer:
    python: Path
    device: str
    threads: int

    def job(self, name: str, place: Path, /, **options: object) -> Cost:
        (place / "config").mkdir(exist_ok=True)
        arguments = json.dumps({**options, "device": self.device}, default=str)
        return measure(
            [str(self.python), str(JOB), name, arguments],
            place,
            YOLO_OFFLINE="True",
            YOLO_AUTOINSTALL="False",
            ORT_DISABLE_TELEMETRY="1",
            YOLO_CONFIG_DIR=str(place / "config"),
            OMP_NUM_THREADS=str(self.threads),
            # The allocator settings that our own training chooses.
            MALLOC_MMAP_MAX_="0",
            MALLOC_TRIM_THRESHOLD_=str(2**30),
        )

    def train(
        self, folder: Path, model: str, train: Manifest, val: Manifest, options: dict[str, float]
    ) -> Run:
        """`model` is a name ending in .yaml, or weights. `options` has `imgsz`, and a length.

        The clock stops with the last epoch, before the validation that Ultralytics always ends on.
        """
        data, clock = _write_dataset(folder / "dataset", train, val), folder / "clock.json"
        start = time.time()
        self.job(
            "train",
            folder,
            model=model,
            clock=clock,
            data=data,
            channels_last=self.device != "cpu",  # it refuses this on a CPU
            project=folder,
            name="train",
            **options,
        )
        wall, cpu = np.array(json.loads(clock.read_text())).T.tolist()
        weights, pictures = folder / "train/weights/last.pt", folder / "dataset/images/val"
        self.job(
            "detect",
            folder,
            model=weights,
            folder=pictures,
            imgsz=options["imgsz"],
            **VALIDATION,
        )
        epochs = len(wall) - 1
        return Run(
            seconds=wall[-1] - start,
            cpu_seconds=cpu[-1],
            images_a_second=len(train.files) * epochs / (wall[-1] - wall[0]),
            epochs=epochs,
            metrics=score(val, _read_detections(Path(f"{weights}.json"))),
        )


def _write_dataset(folder: Path, train: Manifest, val: Manifest) -> Path:
    for name, split in {"train": train, "val": val}.items():
        images, labels = folder / "images" / name, folder / "labels" / name
        images.mkdir(parents=True, exist_ok=True)
        labels.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(split.paths):
            shutil.copyfile(path, images / f"{index}{path.suffix}")
            objects = split.truth.in_image(index).objects
            rows = to_yolo(objects.boxes, tuple(split.sizes[index]))
            table = np.column_stack([objects.labels, rows])
            np.savetxt(labels / f"{index}.txt", table, "%.6g")
    description = {"path": str(folder), "train": "images/train", "val": "images/val"}
    (folder / "data.yaml").write_text(json.dumps(description | {"names": train.classes}))
    return folder / "data.yaml"


def _read_detections(path: Path) -> Detections:
    by_name = json.loads(path.read_text())
    rows = [[int(Path(name).stem), *row] for name, found in by_name.items() for row in found]
    table = np.array(rows).reshape(-1, 7)
    table = table[np.lexsort((-table[:, 5], table[:, 0]))]
    return Detections(table[:, 0].astype(int), table[:, 6].astype(int), table[:, 1:5], table[:, 5])

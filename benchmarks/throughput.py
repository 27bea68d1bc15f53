"""Images a second on a GPU, ours and the peer's, on 4,000 generated images. Only speed counts."""

import shutil
from argparse import ArgumentParser
from pathlib import Path

from benchmarks import coco_sized
from benchmarks.measure import ROOT
from benchmarks.ours import train_ours
from benchmarks.peer import Peer
from yolo.app.paths import TRAIN, VAL
from yolo.config.settings import load_settings
from yolo.core.manifest import read_manifest
from yolo.models.device import choose_device

EPOCHS, BATCH_SIZE = 33, 128


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    options, settings, work = parser.parse_args(), load_settings(), ROOT / "build/throughput"
    shutil.rmtree(work, ignore_errors=True)
    coco_sized.generate(work / "dataset", scale=1)
    changes = [f"data.source={work / 'dataset'}", "data.backgrounds=0", "train.start_scale=1"]
    changes += [f"train.epochs={EPOCHS}", f"train.batch_size={BATCH_SIZE}"]
    runs = {
        f"yolo-dvc, YOLO_DETERMINISTIC={flag}": train_ours(
            work / "ours", changes, YOLO_DETERMINISTIC=flag
        )
        for flag in ("true", "false")
    }
    peer = Peer(options.peer_python.absolute(), str(choose_device(settings)), settings.workers)
    train, val = (read_manifest(work / "ours" / split) for split in (TRAIN, VAL))
    length: dict[str, float] = {
        "imgsz": train.scaling.image_size,
        "epochs": EPOCHS,
        "batch": BATCH_SIZE,
    }
    for name in ("yolo11n", "yolo26n"):
        runs[name] = peer.train(work / name, f"{name}.yaml", train, val, length)
    for name, run in runs.items():
        print(f"{name}: {run.seconds:.0f} s, {run.images_a_second:.0f} images a second")


if __name__ == "__main__":
    main()

"""SkipNet and Darknet in the pipeline, and Darknet's files against OpenCV 4."""

import shutil
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import ROOT, measure
from benchmarks.ours import train_ours
from benchmarks.runs import remembered

FILES = {
    "cfg": "yolo-fastest-1.1.cfg",
    "weights": "yolo-fastest-1.1.weights",
    "names": "coco.names",
}
KNOWN = ["data.image_size=320", "data.min_area=0", "data.backgrounds=0", "train.epochs=0"]


def settings(data: Path) -> dict[str, list[str]]:
    fastest = ["model.name=darknet", f"model.files={data / 'darknet'}"]
    fastest += [f"model.{key}={name}" for key, name in FILES.items()]
    return {
        "known-answer": [*fastest, *KNOWN, "detect.clip=false", "detect.box_voting=false"],
        "known-answer-clipped": [*fastest, *KNOWN, "detect.box_voting=false"],
        "known-answer-voted": [*fastest, *KNOWN],
        "fastest-untouched": [*fastest, "train.epochs=0"],
        "fastest-tuned": fastest,
        "fastest-scratch": [*fastest, "model.weights=''"],
        "skipnet": ["model.name=skipnet"],
    }


def folder_seconds(data: Path, work: Path, opencv_python: Path) -> dict[str, float]:
    cfg, weights, names = (str(data / "darknet" / name) for name in FILES.values())
    files, pictures = [cfg, "--weights", weights, "--names", names], str(data / "coco-subset/train")
    peer = [str(opencv_python), str(ROOT / "benchmarks/opencv_job.py")]
    commands = {
        "OpenCV 4": [*peer, cfg, weights, "320", pictures, "found.json"],
        "predict, from the three files": ["yolo-dvc", "predict", *files, pictures],
        "export": ["yolo-dvc", "export", *files, "-o", "model.onnx"],
        "predict, from ONNX": ["yolo-dvc", "predict", "model.onnx", pictures],
    }
    turns = []
    for _ in range(3):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        turns.append({name: measure(command, work).seconds for name, command in commands.items()})
    return {name: median(turn[name] for turn in turns) for name in commands}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco-subset and darknet")
    parser.add_argument("--work", type=Path, default=ROOT / "build/networks")
    parser.add_argument("--opencv-python", type=Path, help="a Python that has OpenCV 4")
    options = parser.parse_args()
    data, work = options.data.absolute(), options.work.absolute()

    if options.opencv_python:
        times = folder_seconds(data, work / "folder", options.opencv_python.absolute())
        print(*(f"{name}: {seconds:.1f} s" for name, seconds in times.items()), sep="\n")
    for name, changes in settings(data).items():
        source = f"data.source={data / 'coco-subset'}"
        run = remembered(work / name, partial(train_ours, changes=[source, *changes]))
        print(f"{name}: {run}", flush=True)


if __name__ == "__main__":
    main()

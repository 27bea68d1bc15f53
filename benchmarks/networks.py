"""SkipNet and Darknet in the pipeline, and Darknet's files against OpenCV 4."""

import shutil
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from benchmarks.measure import ROOT, measure
from benchmarks.ours import train_ours
from benchmarks.runs import remembered
from benchmarks.turns import predict, print_medians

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


def time_the_folder(data: Path, work: Path, opencv_python: Path, rounds: int) -> None:
    cfg, weights, names = (str(data / "darknet" / name) for name in FILES.values())
    files, pictures = ["--weights", weights, "--names", names], data / "coco-subset/train"
    peer = [str(opencv_python), str(ROOT / "benchmarks/opencv_job.py")]
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    print("export:", measure(["yolo-dvc", "export", cfg, *files, "-o", "model.onnx"], work))
    jobs = {
        "OpenCV 4": partial(measure, [*peer, cfg, weights, "320", str(pictures), "a.json"], work),
        "from the three files": partial(predict, work, Path(cfg), pictures, *files),
        "from ONNX": partial(predict, work, work / "model.onnx", pictures),
    }
    print_medians("the folder", jobs, rounds)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco-subset and darknet")
    parser.add_argument("--work", type=Path, default=ROOT / "build/networks")
    parser.add_argument("--opencv-python", type=Path, help="a Python that has OpenCV 4")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-training", action="store_true", help="only the times against OpenCV")
    options = parser.parse_args()
    data, work = options.data.absolute(), options.work.absolute()

    if options.opencv_python:
        time_the_folder(data, work / "folder", options.opencv_python.absolute(), options.rounds)
    if options.no_training:
        return
    for name, changes in settings(data).items():
        source = f"data.source={data / 'coco-subset'}"
        run = remembered(work / name, partial(train_ours, changes=[source, *changes]))
        print(f"{name}: {run}", flush=True)


if __name__ == "__main__":
    main()

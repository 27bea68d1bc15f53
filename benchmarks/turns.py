"""Whole processes that take turns: `yolo-dvc predict`, and the peer."""

import shutil
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

from benchmarks.measure import ROOT, Cost, measure, stage
from benchmarks.peer import Peer
from yolo.app.paths import ONNX_MODEL
from yolo.config.settings import load_settings


def parser_for(description: str | None, rounds: int) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("pictures", type=Path, help="a folder of JPEGs")
    parser.add_argument("models", type=Path, nargs="+", help="ONNX files, or trained projects")
    parser.add_argument("--peer-python", type=Path, default=ROOT / ".venv-peer/bin/python")
    parser.add_argument("--work", type=Path, default=ROOT / "build/serving")
    parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def onnx_files(models: list[Path]) -> dict[str, Path]:
    for project in filter(Path.is_dir, models):
        stage("trace", project)
        stage("export", project)
    return {one.name: (one / ONNX_MODEL if one.is_dir() else one).absolute() for one in models}


def exported_peer(python: Path, work: Path, names: list[str], size: int | list[int]) -> Peer:
    """With fixed shapes, which is its fastest."""
    work.mkdir(parents=True, exist_ok=True)
    peer = Peer(python.absolute(), "cpu", load_settings().workers)
    for name in names:
        if not (work / f"{name}.onnx").exists():
            peer.job("export", work, name=name, imgsz=size)
    return peer


def predict(work: Path, model: Path, source: Path, *options: str) -> Cost:
    shutil.rmtree(work / "found", ignore_errors=True)
    command = ["python", "-m", "yolo", "predict", str(model), str(source), "-o", "found", *options]
    return measure(command, work)


def print_medians(title: str, jobs: Mapping[str, Callable[[], Cost]], rounds: int) -> None:
    turns = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    for name in jobs:
        seconds, cpu, memory = map(median, zip(*(turn[name] for turn in turns), strict=True))
        print(f"{title}, {name}: {seconds:.1f} s, {cpu:.1f} CPU s, {memory:,.0f} MB", flush=True)

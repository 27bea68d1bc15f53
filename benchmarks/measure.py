"""Timing whole commands."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import yaml

ROOT = Path(__file__).parents[1]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mb:,.0f} MB"


def measure(command: list[str], folder: Path, **settings: str) -> Cost:
    """Wall time and peak memory, start-up included. Output goes to `log.txt`. Linux only."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | settings
    with (folder / "log.txt").open("a") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'log.txt').read_text()[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def stage(name: str, project: Path, **settings: str) -> Cost:
    return measure(["python", "-m", f"stages.{name}"], project, **settings)


def copy_project(target: Path) -> Path:
    """The tracked files in a new repository, so that a benchmark leaves this one alone."""
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    for name in filter(None, names.split("\0")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, target / name)
    subprocess.run(["git", "init", "--quiet"], cwd=target, check=True)
    return target


def set_params(project: Path, changes: list[str]) -> None:
    """Each change is `section.key=value`."""
    params = yaml.safe_load((project / "params.yaml").read_text())
    for change in changes:
        name, value = change.split("=", 1)
        *sections, key = name.split(".")
        place = params
        for section in sections:
            place = place[section]
        place[key] = yaml.safe_load(value)
    (project / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))

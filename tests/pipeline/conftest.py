"""Copies of this repository, driven by the real `dvc`, on tiny data."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml

from tests.datasets import SPLITS, coco
from tests.pipeline.warm import warm_python
from yolo.cli.template import CODE, STARTERS, template_files, write_files

STAGES = ["extract", "train", "detect", "evaluate", "plot", "trace", "export"]
TINY = {
    "data.source": "data/photos",
    "data.classes": ["cat", "dog"],
    "data.min_area": 0,
    "data.image_size": 64,
    "model.pretrained": False,
    "train.epochs": 2,
    "train.batch_size": 2,
}


class Repo:
    def __init__(self, root, warm=None):
        self.root, self.warm = root, warm

    def environment(self, **env):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        if self.warm and not env:  # a fork would miss a variable that is read at start-up
            path = f"{self.warm}{os.pathsep}{path}"
        env = {**os.environ, "PATH": path, "YOLO_DEVICE": "cpu", "DVC_NO_ANALYTICS": "1", **env}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
        return env

    def run(self, *command, check=True, **env):
        result = subprocess.run(
            command,
            cwd=self.root,
            env=self.environment(**env),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=300,
        )
        assert (result.returncode == 0) == check, result.stdout
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.run("dvc", *arguments, "--json"))

    def repro(self, *arguments, **env):
        """The stages whose command ran."""
        return re.findall(r"Running stage '(\w+)'", self.run("dvc", "repro", *arguments, **env))

    def set(self, changes):
        params = yaml.safe_load((self.root / "params.yaml").read_text())
        for key, value in changes.items():
            *sections, name = key.split(".")
            place = params
            for section in sections:
                place = place.setdefault(section, {})
            place[name] = value
        (self.root / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))

    def commit(self):
        self.run("git", "add", "-A")
        self.run("git", "commit", "-m", "step")

    def outputs(self):
        folders = ("data/extracted", "models", "metrics", "reports")
        paths = [path for folder in folders for path in (self.root / folder).rglob("*.*")]
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}


def new_repo(root, warm=None):
    write_files(root, template_files(CODE + STARTERS))
    coco(root / "data/photos", splits={**SPLITS, "test": ["t"]})
    repo = Repo(root, warm)
    repo.set(TINY)
    repo.run("git", "init")
    return repo


@pytest.fixture(scope="session")
def warm():
    with TemporaryDirectory() as short_path, warm_python(Path(short_path)) as folder:
        yield folder


@pytest.fixture(scope="session")
def finished(once):
    """After one committed run, in the real `python`. Tests that change anything take `repo`."""

    def fill(folder):
        repo = new_repo(folder)
        assert repo.repro() == STAGES
        repo.commit()

    return Repo(once("finished", fill))


@pytest.fixture
def repo(finished, warm, tmp_path):
    return Repo(shutil.copytree(finished.root, tmp_path / "my repo"), warm)

"""The installed command, in new environments outside the checkout.

They borrow this environment's dependencies, but not its copy of the package.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.conftest import ROOT
from tests.datasets import coco, write
from tests.pipeline.conftest import TINY, Repo
from yolo.cli import init, upgrade
from yolo.cli.template import CODE, STAMP, STARTERS, checksum, template_files
from yolo.errors import UserError
from yolo.params import load_params


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A Git repository of the working tree."""
    repo = Repo(tmp_path_factory.mktemp("source"))
    listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            write(repo.root / name, (ROOT / name).read_bytes())
    repo.run("git", "init")
    repo.commit()
    return repo


def install(folder, requirement):
    """The environment variables that put the new environment first."""
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", requirement], check=True, capture_output=True)
    (packages,) = folder.glob("lib/*/site-packages")
    write(packages / "borrowed.pth", sysconfig.get_path("purelib"))
    return {"PATH": os.pathsep.join([str(folder / "bin"), Repo(folder).environment()["PATH"]])}


def laid_out(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_wheel_gives_a_project_that_runs(source, tmp_path):
    source.run("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
    env, outside = install(tmp_path / "env", next(tmp_path.glob("*.whl"))), Repo(tmp_path)
    assert str(tmp_path) in outside.run("python", "-c", "import yolo; print(yolo.__file__)", **env)
    imports = outside.run("yolo-dvc", "--help", PYTHONPROFILEIMPORTTIME="1", **env).split()
    assert "predict" in imports and "torch" not in imports

    coco(tmp_path / "my photos")
    outside.run("yolo-dvc", "init", "my project", "--data", "my photos", **env)
    project = Repo(tmp_path / "my project")
    assert project.run("git", "status", "--porcelain") == ""
    project.set({key: value for key, value in TINY.items() if key != "data.source"})
    project.run("dvc", "repro", **env)
    project.commit()
    project.run("dvc", "exp", "run", "--temp", "-n", "low", "-S", "evaluate.threshold=0.01", **env)
    assert "evaluate.threshold" in project.run("yolo-dvc", "compare", "HEAD", "low", **env)
    project.run("yolo-dvc", "predict", "models/model.onnx", "../my photos/val", **env)
    assert len(json.loads((project.root / "predictions/detections.json").read_text())) == 2
    assert "up to date" in project.run("yolo-dvc", "upgrade", **env)
    assert project.run("git", "status", "--porcelain") == ""


def test_a_git_url_lays_out_this_repositorys_own_files(source, tmp_path):
    env = install(tmp_path / "env", f"git+{source.root.as_uri()}")
    Repo(tmp_path).run("yolo-dvc", "init", "project", **env)
    files = laid_out(tmp_path / "project")
    assert files.pop(STAMP)
    assert files == template_files(CODE + STARTERS)


def test_init_overwrites_nothing(tmp_path):
    for name in ("params.yaml", "models/mine.bin", "data"):
        folder = tmp_path / name.replace("/", "-")
        write(folder / name, "mine")
        with pytest.raises(UserError, match="nothing is overwritten"):
            init.run(folder, None)
        assert laid_out(folder) == {name: b"mine"}


def test_init_fits_the_params_to_a_dataset_and_keeps_it_out_of_git(tmp_path):
    def small_and_odd(content, _):
        content["categories"][0]["name"] = "no: #1"
        for annotation in content["annotations"]:
            annotation["bbox"][2:] = 6, 3

    photos = coco(tmp_path / "photos [1]", small_and_odd)
    with pytest.raises(UserError, match="would hold the project's outputs"):
        init.run(photos / "project", photos)
    init.run(tmp_path, photos)
    params = load_params(tmp_path / "params.yaml")
    assert (params.data.classes, params.data.min_area) == (["no: #1", "dog"], 0)
    assert (params.data.source, params.model.grid_size) == ("data/dataset", [8])
    assert ".png" not in Repo(tmp_path).run("git", "ls-files")
    assert Repo(tmp_path).run("git", "status", "--porcelain") == ""


@pytest.fixture
def older(tmp_path):
    """A project from a version with another train.py, one file more and one fewer."""
    init.run(tmp_path, None)
    stamp = json.loads((tmp_path / STAMP).read_text()) | {"version": "0.0.1"}
    for name in ("stages/train.py", "yolo/gone.py"):
        stamp["files"][name] = checksum(write(tmp_path / name, "old").read_bytes())
    (tmp_path / "stages/export.py").unlink()
    del stamp["files"]["stages/export.py"]
    write(tmp_path / STAMP, stamp)
    repo = Repo(tmp_path)
    repo.set({"evaluate.threshold": 0.5})
    repo.commit()
    return repo


def test_upgrade_replaces_our_code_and_keeps_the_users(older):
    own = {"stages/mine.py": b"mine", "yolo/errors.py": b"edited"}
    for name, content in own.items():
        write(older.root / name, content)
    before = laid_out(older.root)
    with pytest.raises(UserError, match=r"uncommitted changes.*stages/mine\.py, yolo/errors\.py"):
        upgrade.run(older.root, False)
    assert laid_out(older.root) == before

    older.commit()
    upgrade.run(older.root, False)
    after = laid_out(older.root)
    assert after.pop(STAMP) != before[STAMP]
    assert after == template_files(CODE + STARTERS) | own | {"params.yaml": before["params.yaml"]}


def test_upgrade_asks_before_replacing_an_edit_and_never_goes_back(older):
    write(older.root / "stages/train.py", "edited")
    older.commit()
    with pytest.raises(UserError, match=r"stages/train\.py.*--replace-edited"):
        upgrade.run(older.root, False)
    upgrade.run(older.root, True)
    assert (older.root / "stages/train.py").read_bytes() == (ROOT / "stages/train.py").read_bytes()

    write(older.root / STAMP, {"version": "99.0"})
    with pytest.raises(UserError, match="newer than"):
        upgrade.run(older.root, False)
    shutil.rmtree(older.root / "stages")
    with pytest.raises(UserError, match="not in a yolo-dvc project"):
        upgrade.run(older.root, False)

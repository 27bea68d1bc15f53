"""A project that grows and changes hands, as docs/projects.md tells it."""

import json
import re
import shutil

import pytest

from tests.datasets import coco, with_owls, write, yolo
from tests.pipeline.conftest import STAGES, TINY, Repo
from yolo.cli import add, init, upgrade
from yolo.cli.template import STAMP, checksum
from yolo.core.manifest import read_manifest
from yolo.errors import UserError
from yolo.params import load_params

QUICK = {key: value for key, value in TINY.items() if key != "data.source"} | {"train.epochs": 1}
OLD, NEW = {"train": "abc", "val": "defghi"}, {"": "jklmn"}


def snapshot(folder):
    """All that tells whether a file was changed, replaced or linked to."""
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {
        path: (path.read_bytes(), s.st_mode, s.st_ino, s.st_nlink, s.st_mtime_ns)
        for path, s in files.items()
    }


def yolo_dvc(repo, *arguments, check=True):
    return repo.run("python", "-m", "yolo", *arguments, check=check)


def split_of(repo, name):
    return read_manifest(repo.root / "data/extracted" / name)


def test_a_teammate_carries_on_and_the_first_person_follows(warm, tmp_path):
    outside, march = Repo(tmp_path), coco(tmp_path / "march export", splits=OLD)
    untouched = snapshot(march)
    outside.run("git", "init", "--bare", "origin.git")
    yolo_dvc(outside, "init", "first", "--data", "march export")
    first = Repo(tmp_path / "first", warm)
    first.set(QUICK)
    first.run("git", "remote", "add", "origin", str(tmp_path / "origin.git"))
    first.run("dvc", "remote", "add", "--default", "store", str(tmp_path / "store"))
    assert first.repro() == STAGES
    first.commit()
    first.run("git", "push", "--set-upstream", "origin", "HEAD")
    first.run("dvc", "push")
    assert snapshot(march) == untouched
    shutil.rmtree(march)

    outside.run("git", "clone", "origin.git", "else where/second")
    second = Repo(tmp_path / "else where/second", warm)
    metrics = json.loads((first.root / "metrics/detection.json").read_text())
    assert metrics.pop("false_alarm_rate") is None  # no backgrounds, and DVC leaves nulls out
    assert second.json("metrics", "show")[""]["data"]["metrics/detection.json"]["data"] == metrics
    april = with_owls(tmp_path / "april", NEW)
    assert "run `dvc pull` first" in yolo_dvc(second, "add", april, check=False)
    second.run("dvc", "pull")
    assert second.outputs() == first.outputs()
    second.set({"evaluate.threshold": 0.01})
    assert second.repro() == ["evaluate", "plot", "export"]
    second.commit()

    before = {name: split_of(second, name).source_names for name in ("train", "val")}
    assert "New classes: owl." in yolo_dvc(second, "add", april)
    shutil.rmtree(april)
    shutil.copy(second.root / "models/model.safetensors", second.root / "weights/old.safetensors")
    second.set({"model.pretrained": "old.safetensors", "data.merge": {"hound": "dog"}})
    output = second.run("dvc", "repro")
    assert "hound starts from dog" in output and "does not know owl" in output
    assert "not versioned" not in output
    for name, earlier in before.items():
        split = split_of(second, name)
        is_earlier = [source in earlier for source in split.source_names]
        assert split.classes == ["cat", "hound", "owl"]
        assert len(earlier) == sum(is_earlier) < len(is_earlier)
        assert split.unlabelled.tolist() == [[False, False, old] for old in is_earlier]
    output = yolo_dvc(second, "compare", "HEAD", "workspace")
    assert f"6 and {len(split.files)} images, 6 shared" in output
    assert re.search(r"\nmap of +HEAD +workspace .*\ncat +0\.\d+ +0\.\d+ +[-+].*\nhound ", output)
    assert re.search(r"\nmap of owl +- +0\.\d+\n", output)
    second.commit()
    second.run("git", "push")

    first.run("git", "pull")
    (line,) = yolo_dvc(first, "compare", "HEAD~", "HEAD", check=False).splitlines()
    assert "never pushed" in line
    assert "run `dvc pull`" in yolo_dvc(first, "compare", "HEAD~2", "workspace", check=False)
    stale = yolo_dvc(first, "add", yolo(tmp_path / "may"), check=False)
    assert "After a `git pull`, run `dvc pull`" in stale
    second.run("dvc", "push", "--all-commits")
    first.run("dvc", "pull")
    assert first.outputs() == second.outputs()
    assert first.json("status") == {} and first.run("git", "status", "--porcelain") == ""

    # A copy that holds no ignored file finds the data and the weights in DVC's cache.
    output = first.run("dvc", "exp", "run", "--temp", "train", "-S", "train.seed=1")
    assert "hound starts from dog" in output
    in_git = first.run("git", "log", "--all", "-m", "--name-only", "--format=").split("\n")
    assert not [name for name in in_git if name.endswith((".png", ".jpg", ".safetensors"))]


def test_a_private_project_pushes_no_picture_even_after_an_upgrade(tmp_path, capsys, monkeypatch):
    photos, project = coco(tmp_path / "photos"), Repo(tmp_path / "project")
    init.run(project.root, photos, private=True)
    assert "A teammate needs their own copy" in capsys.readouterr().out
    pipeline = project.root / "dvc.yaml"
    laid_out, stamp = pipeline.read_text(), json.loads((project.root / STAMP).read_text())
    stamp["files"]["dvc.yaml"] = checksum(write(pipeline, f"# older\n{laid_out}").read_bytes())
    write(project.root / STAMP, stamp)
    project.commit()
    upgrade.run(project.root, False)
    assert pipeline.read_text() == laid_out
    assert re.search(r"figures:\s+push: false\s+- reports/index.html:\s+push: false", laid_out)

    project.run("dvc", "remote", "add", "--default", "store", str(tmp_path / "store"))
    assert "is not versioned" in project.run("dvc", "repro", "extract")
    project.run("dvc", "push")
    assert [path.read_bytes() for path in tmp_path.glob("store/files/*/*/*")] == [b"[]"]  # weights
    monkeypatch.chdir(project.root)
    with pytest.raises(UserError, match="this project is private"):
        add.run(photos, None, False)


def test_an_earlier_project_moves_over_as_upgrade_says(tmp_path, capsys, monkeypatch, extracted):
    photos, project = yolo(tmp_path / "photos", "", {"": "abcdefghij"}), Repo(tmp_path / "project")
    write(photos / "classes.txt", "cat\ndog")
    init.run(project.root, None)
    project.set({"data.source": str(photos), "data.classes": ["dog"]})
    write(project.root / "weights/mine.safetensors", "mine")
    project.commit()
    upgrade.run(project.root, False)
    assert f"yolo-dvc add {photos}" in capsys.readouterr().out

    monkeypatch.chdir(project.root)
    batch, dataset = (
        with_owls(project.root / "new/photos", {"": "xyz"}),
        project.root / "data/dataset",
    )
    with pytest.raises(UserError, match="Copy it into the project first"):
        add.run(batch, None, False)
    add.run(photos, None, False)
    assert "nfiles: 1" in (project.root / "weights.dvc").read_text()
    assert extracted(dataset).val.source_hashes == extracted(photos).val.source_hashes

    # What fails leaves the dataset as it was.
    before = {path: path.read_bytes() for path in dataset.rglob("*.*")}
    with pytest.raises(UserError, match="another --name"):
        add.run(batch, None, False)
    with pytest.raises(UserError, match="no file names its classes"):
        add.run(yolo(tmp_path / "numbers", ""), None, False)
    with pytest.raises(UserError, match="too few to hold some out"):
        add.run(yolo(tmp_path / "one", "names: [cat, dog]", {"": "a"}), "photos", True)
    assert {path: path.read_bytes() for path in dataset.rglob("*.*")} == before

    add.run(batch, "2024", False)
    params = load_params(project.root / "params.yaml").data
    assert (params.source, params.classes) == ("data/dataset", ["dog", "owl"])
    (batch / "images/z.png").unlink()
    (batch / "labels/z.txt").unlink()
    add.run(batch, "2024", True)
    assert sorted(path.name for path in dataset.glob("2024/images/*")) == ["x.png", "y.png"]
    project.commit()
    assert ".png" not in project.run("git", "ls-files")

import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.datasets import SPLITS, write, yolo


def test_it_prints_the_account_the_classes_the_sizes_and_the_repairs(tmp_path):
    write(yolo(tmp_path) / "labels/val/d.txt", "0 .5 .5 .2 .2\n" * 2)
    write(tmp_path / "README.md", "")
    before = sorted(tmp_path.rglob("*"))
    without_torch = (
        "import sys; sys.modules['torch'] = None; from yolo.cli.main import main; main()"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", without_torch, "check", "."],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
    )
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[0] == "12 files: 11 used, 1 left out"
    assert "left out 1 other file, neither pictures nor labels: README.md" in lines
    assert "Repaired: repeated boxes dropped: 1" in lines
    assert lines[-2:] == ["cat 35 35 35 35 35", "dog 49 49 49 49 49"]
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("name", "failing", "passing"),
    [
        ("images/val/d.png", [], ["-S", "data.skip_bad_images=true"]),
        ("labels/test/x.txt", ["-S", "data.val_split=test"], []),
    ],
)
def test_it_fails_where_extract_would(name, failing, passing, tmp_path, command):
    root = yolo(tmp_path / "set", splits={**SPLITS, "test": ["x"]})
    os.truncate(root / name, (root / name).stat().st_size // 4)
    assert name in command("check", root, *failing)
    assert command("check", root, *passing) == 0


def test_bad_arguments_are_named(tmp_path, command):
    assert "absent: no such folder" in command("check", "absent")
    assert "did you mean min_area" in command("check", yolo(tmp_path), "-S", "data.min_aera=3")

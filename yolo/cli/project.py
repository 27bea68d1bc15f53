"""Finding a project, and asking Git about it."""

import subprocess
from pathlib import Path

from yolo.errors import UserError
from yolo.params import Params, load_params

MARKS = ("dvc.yaml", "params.yaml", "stages/train.py", "yolo/params.py")


def find_project(start: Path) -> Path | None:
    """The project that holds `start`."""
    folders = (start.resolve(), *start.resolve().parents)
    return next((f for f in folders if all((f / mark).is_file() for mark in MARKS)), None)


def require_project(start: Path) -> Path:
    if project := find_project(start):
        return project
    raise UserError(f"{start.resolve()} is not in a yolo-dvc project; `yolo-dvc init` makes one")


def params_for(model: Path) -> tuple[Params, Path | None]:
    """Those of the model's project, or else the current folder's, and the file that holds them."""
    if project := find_project(model.parent) or find_project(Path()):
        return load_params(project / "params.yaml"), project / "params.yaml"
    return Params(), None


def git(folder: Path, *arguments: str, check: bool = True) -> str:
    command = ["git", "--literal-pathspecs", *arguments]
    result = subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    if check and result.returncode:
        raise UserError(f"git failed in {folder}: {result.stderr.strip()}")
    return result.stdout.rstrip()

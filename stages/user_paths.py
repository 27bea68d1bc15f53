"""Checks on the paths that params name, which DVC treats as dependencies."""

import logging
import subprocess
from pathlib import Path

from yolo.app.versioned import is_versioned
from yolo.errors import UserError

logger = logging.getLogger("yolo.inputs")


def check_input(key: str, name: str) -> Path:
    """The path, once it exists and `dvc exp run` would not commit its files to Git."""
    path = Path(name)
    if not path.exists():
        raise UserError(
            f"{key}: {name} does not exist. In a new clone, run `dvc pull`. `dvc exp run --temp` "
            "and `--queue` work in a copy without ignored files: there, use an absolute path or "
            "`dvc add` the folder first"
        )
    if path.is_dir() and _files_git_would_take(path):
        raise UserError(
            f"{key}: {name} holds files that Git neither tracks nor ignores, and `dvc exp run` "
            "would commit them. Add the folder to .gitignore, `dvc add` it, or move it out"
        )
    if path.is_dir() and not is_versioned(Path(), path):
        logger.info(
            f"{key}: {name} is not versioned, so a teammate needs their own copy of it "
            "(see docs/projects.md)."
        )
    return path


def _files_git_would_take(folder: Path) -> bytes:
    """Git lists nothing for a folder outside the repository."""
    command = ["git", "--literal-pathspecs", "ls-files", "--others", "--exclude-standard"]
    harmless = [f"--exclude={name}" for name in ("README.md", "*.dvc", ".gitignore")]
    return subprocess.run([*command, *harmless, "--", folder], capture_output=True).stdout

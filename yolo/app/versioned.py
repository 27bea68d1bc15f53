"""Whether a teammate gets a folder from the project's remotes."""

import subprocess
from pathlib import Path


def is_versioned(project: Path, folder: Path) -> bool:
    """Whether DVC or Git tracks all that is in it."""
    project = project.resolve()
    folder = (project / folder).resolve()
    if any(_has_dvc_file(p) for p in (folder, *folder.parents) if project in p.parents):
        return True
    rest = [
        path
        for path in folder.iterdir()
        if not (path.name.startswith(".") or path.name == "README.md" or path.suffix == ".dvc")
    ]
    if not folder.is_relative_to(project):
        return not rest
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=folder, capture_output=True).stdout
    in_git = {name.partition("/")[0] for name in listed.decode(errors="replace").split("\0")}
    return all(path.name in in_git or _has_dvc_file(path) for path in rest)


def _has_dvc_file(path: Path) -> bool:
    return Path(f"{path}.dvc").is_file()

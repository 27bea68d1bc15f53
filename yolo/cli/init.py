"""`yolo-dvc init`."""

import os
import re
import shlex
from pathlib import Path

from yolo import __version__
from yolo.app.paths import OUTPUTS
from yolo.cli.project import git
from yolo.cli.template import CODE, STAMP, STARTERS, stamp, template_files, write_files
from yolo.config.data import DataParams
from yolo.errors import UserError, listing


def run(folder: Path, data: Path | None) -> None:
    if ".." in folder.parts:  # nothing exists in `new/..`, until `new` is made
        folder = folder.resolve()
    code = template_files(CODE)
    files = code | template_files(STARTERS) | {STAMP: stamp(code)}
    _require_room(folder, [*CODE, *STARTERS, STAMP, *map(str, OUTPUTS)])
    if data:
        _fill_in(files, data.resolve(), folder.resolve())

    write_files(folder, files)
    if (folder / ".git").exists():
        next_steps = "commit the new files, then run: dvc repro"
    else:
        _commit(folder, list(files))
        next_steps = f"cd {shlex.quote(str(folder))} && dvc repro && dvc metrics show"
    print(f"Laid out a project in {folder}. Next: {next_steps}")


def _require_room(folder: Path, names: list[str]) -> None:
    parents = {parent for name in names for parent in (folder / name).parents}
    taken = [folder / name for name in names if os.path.lexists(folder / name)]
    taken += [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
    if taken:
        raise UserError(f"nothing is overwritten, and these exist already: {listing(taken, 6)}")


def _fill_in(files: dict[str, bytes], data: Path, folder: Path) -> None:
    from yolo.cli.plan import plan_new_source, show, with_choices

    choices = plan_new_source(data, folder, DataParams())
    show(choices)
    files["params.yaml"] = with_choices(files["params.yaml"].decode(), choices).encode()
    if data.is_dir() and data.is_relative_to(folder):
        pattern = re.sub(r"([][*?\\ ])", r"\\\1", data.relative_to(folder).as_posix())
        files[".gitignore"] += f"\n# The dataset.\n/{pattern}/\n".encode()


def _commit(folder: Path, names: list[str]) -> None:
    """DVC's experiments need a first commit."""
    git(folder, "init")
    git(folder, "add", "--force", "--", *names)
    stand_ins = {"user.name": "yolo-dvc", "user.email": "yolo-dvc@localhost"}
    unset = [key for key in stand_ins if not git(folder, "config", key, check=False)]
    identity = [part for key in unset for part in ("-c", f"{key}={stand_ins[key]}")]
    git(folder, *identity, "commit", "--message", f"Start from yolo-dvc {__version__}")

"""`yolo-dvc init`."""

import json
import os
import re
import shlex
from pathlib import Path

from yolo import __version__
from yolo.app.paths import OUTPUTS
from yolo.cli.project import git
from yolo.cli.template import CODE, STAMP, STARTERS, stamp, template_files, write_files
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
    from yolo.cli.planner import suggest_params

    if not data.exists():
        raise UserError(f"--data: {data} does not exist")
    if folder.is_relative_to(data) or data == folder / "data":
        raise UserError(f"--data: {data} would hold the project's outputs; keep the two apart")
    # Absolute, so that an experiment in a temporary copy finds it too.
    values = {"source": str(data)} | suggest_params(data)
    text = files["params.yaml"].decode()
    for key, value in values.items():
        written = json.dumps(value, ensure_ascii=False)  # JSON is YAML, and quotes every name
        start, end = next(re.finditer(rf"(?m)^  {key}: (.*?)( #.*)?$", text)).span(1)
        text = text[:start] + written + text[end:]
        print(f"  {key}: {written if len(written) < 200 else written[:200] + '…'}")
    files["params.yaml"] = text.encode()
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

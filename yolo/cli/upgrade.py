"""`yolo-dvc upgrade`."""

import shlex
from pathlib import Path

import msgspec
from packaging.version import InvalidVersion, Version

from yolo import __version__
from yolo.app.paths import PARAMS, PIPELINE, WEIGHTS
from yolo.app.versioned import is_versioned
from yolo.cli.project import git, require_project
from yolo.cli.template import (
    CODE,
    PACKAGE,
    STAMP,
    checksum,
    stamp,
    template_files,
    write_files,
)
from yolo.cli.versioning import is_private, private_pipeline
from yolo.errors import UserError, listing
from yolo.params import Params, load_params
from yolo.utils.text import read_text


class Stamp(msgspec.Struct):
    version: str = "0"  # a clone of the repository has no stamp
    files: dict[str, str] = {}


def run(folder: Path, replace_edited: bool) -> None:
    project = require_project(folder)
    if PACKAGE.resolve().parent == project:
        raise UserError("this is the project's own copy of the code; run an installed yolo-dvc")
    code, before = template_files(CODE), _read_stamp(project / STAMP)
    _require_committed(project)
    params = load_params(project / PARAMS)
    if is_private(project):
        code[PIPELINE.name] = private_pipeline(code[PIPELINE.name])

    ours = {name: checksum(content) for name, content in code.items()}
    names = [name for name in sorted({*ours, *before.files}) if _is_code(name)]
    theirs = {n: checksum((project / n).read_bytes()) for n in names if (project / n).is_file()}
    # A file that this version leaves as it was keeps the user's edits.
    due = [n for n in names if ours.get(n) not in (before.files.get(n), theirs.get(n))]
    edited = [name for name in due if theirs.get(name) not in (before.files.get(name), None)]
    if edited and not replace_edited:
        raise UserError(
            f"this version changes files that differ from how they were laid out: "
            f"{listing(edited, 8)}. `--replace-edited` replaces them; Git keeps your versions"
        )

    for name in due:
        (project / name).unlink(missing_ok=True)
    write_files(project, {name: code[name] for name in due if name in code} | {STAMP: stamp(code)})
    if due:
        print(f"Brought {len(due)} files up to {__version__}. Review, commit, and run: dvc repro")
    else:
        print(f"The project's code is up to date with {__version__}.")
    _say_how_to_version(project, params)


def _say_how_to_version(project: Path, params: Params) -> None:
    source, readme = project / params.data.source, (WEIGHTS / "README.md").as_posix()
    if source.is_dir() and not is_versioned(project, source) and not is_private(project):
        print(
            "The dataset is not versioned, so a teammate cannot reproduce a commit. To copy it "
            f"into the project and version {WEIGHTS}/ too: yolo-dvc add {shlex.quote(str(source))}"
        )
    elif git(project, "ls-files", "--", str(WEIGHTS)) == readme:
        print(f"To version starting weights: git rm --cached {readme} && dvc add {WEIGHTS}")


def _is_code(name: str) -> bool:
    """The stamp comes with the project, so its names are not trusted to stay inside it."""
    return ".." not in Path(name).parts and any(map(Path(name).is_relative_to, CODE))


def _require_committed(project: Path) -> None:
    """Untracked files count only where the upgrade writes."""
    changes = git(project, "status", "--porcelain", "--untracked-files=no").splitlines()
    changes += git(project, "status", "--porcelain", "-uall", "--", *CODE, STAMP).splitlines()
    if changes:
        names = sorted({line[3:] for line in changes})
        raise UserError(f"there are uncommitted changes; commit them first: {listing(names, 8)}")


def _read_stamp(path: Path) -> Stamp:
    try:
        found = msgspec.json.decode(read_text(path), type=Stamp) if path.exists() else Stamp()
        newer = Version(found.version) > Version(__version__)
    except (msgspec.DecodeError, InvalidVersion) as error:
        raise UserError(f"{path}: {error}") from None
    if newer:
        raise UserError(f"the project is from yolo-dvc {found.version}, newer than {__version__}")
    return found

"""`yolo-dvc init`."""

import os
import shlex
from pathlib import Path

from yolo import __version__
from yolo.app.paths import DATASET, OUTPUTS, PIPELINE, WEIGHTS
from yolo.cli import versioning
from yolo.cli.project import git
from yolo.cli.template import CODE, STAMP, STARTERS, stamp, template_files, write_files
from yolo.config.data import DataParams
from yolo.errors import UserError, listing
from yolo.presets import PRESETS, Preset

NOT_COPIED = (
    "The dataset is not versioned. A teammate needs their own copy, with its path in data.source."
)
SHARED = "Without one, `dvc repro --allow-missing` uses the resized pictures that `dvc push` sends."
PRIVATE = "`dvc push` sends the models but no picture, so they run `dvc pull --allow-missing`."


def run(
    folder: Path,
    data: Path | None,
    preset: str = "balanced",
    no_copy: bool = False,
    private: bool = False,
) -> None:
    if ".." in folder.parts:  # nothing exists in `new/..`, until `new` is made
        folder = folder.resolve()
    code = template_files(CODE)
    if private:
        code[PIPELINE.name] = versioning.private_pipeline(code[PIPELINE.name])
    files = code | template_files(STARTERS) | {STAMP: stamp(code)}
    data = data and data.resolve()
    copied = data if data and data.is_dir() and not (no_copy or private) else None
    inputs = [f"{WEIGHTS}.dvc", *([str(DATASET), f"{DATASET}.dvc"] if copied else [])]
    _require_room(folder, [*CODE, *STARTERS, STAMP, *map(str, OUTPUTS), *inputs])
    if data or preset != "balanced":  # which the template's params are
        _fill_in(files, data, folder.resolve(), PRESETS[preset], is_copied=bool(copied))
    if copied:
        _copy(copied, folder / DATASET)

    write_files(folder, files)
    if not (is_repository := (folder / ".git").exists()):
        git(folder, "init")
    tracked = [DATASET] if copied else []
    if data and versioning.untrack_weights_readme(folder):
        tracked.append(WEIGHTS)
    if tracked:
        versioning.dvc(folder, "add", *map(str, tracked))
    if data and not copied:
        print(NOT_COPIED, PRIVATE if private else SHARED, sep="\n")

    if is_repository:
        next_steps = "commit the new files, then run: dvc repro"
    else:
        in_git = [name for name in files if Path(name).parent not in tracked]
        _commit(folder, in_git + [f"{path}.dvc" for path in tracked])
        next_steps = f"cd {shlex.quote(str(folder))} && dvc repro && dvc metrics show"
    print(f"Laid out a project in {folder}. Next: {next_steps}")


def _require_room(folder: Path, names: list[str]) -> None:
    parents = {parent for name in names for parent in (folder / name).parents}
    taken = [folder / name for name in names if os.path.lexists(folder / name)]
    taken += [parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()]
    if taken:
        raise UserError(f"nothing is overwritten, and these exist already: {listing(taken, 6)}")


def _fill_in(
    files: dict[str, bytes], data: Path | None, folder: Path, preset: Preset, is_copied: bool
) -> None:
    from yolo.cli.plan import plan_new_source, show, with_choices

    choices = plan_new_source(data, folder, DataParams(), preset) if data else preset.choices
    choices = choices | (versioning.VERSIONED_SOURCE if is_copied else {})
    show(choices)
    files["params.yaml"] = with_choices(files["params.yaml"].decode(), choices).encode()
    if data:
        files[".gitignore"] += versioning.gitignore_entry(data, folder)


def _copy(data: Path, dataset: Path) -> None:
    part = dataset / versioning.part_name(data.name)
    try:
        versioning.copy_dataset(data, part)
    except OSError as error:
        dataset.rmdir()
        raise UserError(f"cannot copy the dataset: {error}. --no-copy reads it in place") from None
    versioning.list_part(dataset, part.name)
    print(f"Copied the dataset to {part}, which DVC versions. Edit its labels there.")


def _commit(folder: Path, names: list[str]) -> None:
    """DVC's experiments need a first commit."""
    git(folder, "add", "--force", "--", *names)
    stand_ins = {"user.name": "yolo-dvc", "user.email": "yolo-dvc@localhost"}
    unset = [key for key in stand_ins if not git(folder, "config", key, check=False)]
    identity = [part for key in unset for part in ("-c", f"{key}={stand_ins[key]}")]
    git(folder, *identity, "commit", "--message", f"Start from yolo-dvc {__version__}")

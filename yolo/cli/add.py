"""`yolo-dvc add`: one more part for the dataset that DVC versions."""

import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from yolo.app.paths import DATASET, MODEL, PARAMS, WEIGHTS
from yolo.cli.plan import plan_new_source, require_apart, show, with_choices
from yolo.cli.project import require_project
from yolo.cli.versioning import (
    VERSIONED_SOURCE,
    copy_dataset,
    dvc,
    gitignore_entry,
    is_private,
    list_part,
    part_name,
    untrack_weights_readme,
)
from yolo.config.data import DataParams
from yolo.data.classes import choose_classes
from yolo.data.dataset import LAYOUT_FILE
from yolo.data.folder.layout import read_layout
from yolo.data.folder.read import read_folder
from yolo.data.splits import choose_splits
from yolo.data.tree import FileTree, is_within, path_key
from yolo.errors import UserError, listing
from yolo.params import Params, load_params
from yolo.presets import Choice, Choices, preset_behind
from yolo.utils.text import name_key, read_text

POINTER = f"{DATASET.as_posix()}.dvc"


def run(folder: Path, name: str | None, replace: bool) -> None:
    project, folder = require_project(Path()), folder.resolve()
    params, dataset = load_params(project / PARAMS), project / DATASET
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder; name the batch's whole folder, unpacked")
    require_apart(folder, project)
    if folder.is_relative_to(dataset):
        raise UserError(f"{folder} is in the dataset: list it in {DATASET / LAYOUT_FILE}")
    name, source = part_name(name or folder.name), (project / params.data.source).resolve()
    is_first = source != dataset.resolve()
    if is_first:
        choices = _first_part(project, folder, source, params)
    else:
        _require_up_to_date(project)
    _require_name(dataset, name, replace)

    with _undone_on_failure(dataset, name):
        if not is_first:
            read_folder(folder)  # so that most faults show before the slow part
        copy_dataset(folder, dataset / name)
        if not replace:
            list_part(dataset, name)
        new_classes = _new_classes(dataset, name, params.data)
    with (project / ".gitignore").open("ab") as ignored:
        ignored.write(gitignore_entry(folder, project))
    tracked = [DATASET, WEIGHTS] if untrack_weights_readme(project) else [DATASET]
    dvc(project, "add", *map(str, tracked))
    print(f"Copied {folder} to {DATASET / name}, which DVC versions.")

    if not is_first:
        choices = _with_classes(params.data, new_classes, replace)
    show(choices)
    if choices:
        text = with_choices(read_text(project / PARAMS), choices)
        (project / PARAMS).write_text(text, encoding="utf-8")
    print("Next: dvc repro, then commit and push.")
    if not is_first and (project / MODEL).exists():
        earlier = shlex.quote(str(Path(params.model.files, "earlier.safetensors")))
        print(
            f"To fine-tune, first run `cp {MODEL} {earlier}`, and set "
            "model.pretrained: earlier.safetensors"
        )


def _first_part(project: Path, folder: Path, source: Path, params: Params) -> Choices:
    """The dataset in use moves into the project, or a dataset takes the sample's place."""
    if is_private(project):
        raise UserError(
            f"this project is private, so no dataset is copied where `dvc push` would upload it. "
            f"Put the batch inside {source} (see docs/projects.md)"
        )
    if (project / DATASET).exists() or (project / POINTER).exists():
        raise UserError(
            f"{DATASET} holds a dataset that data.source does not name. Set data.source to it, "
            f"or delete it with `dvc remove --outs {POINTER}`"
        )
    if folder == source:
        return VERSIONED_SOURCE
    if params.data.source != DataParams().source:
        first = (
            f"Copy it into the project first, with `yolo-dvc add {shlex.quote(str(source))}`; or "
            "put the batch inside it (see docs/projects.md)"
        )
        other = f"To change to {folder}, first run `yolo-dvc plan --write --data` with it"
        raise UserError(
            f"data.source is {params.data.source}, not {DATASET}. "
            + (other if source.is_file() else first)
        )
    preset = preset_behind(params.model, params.train)
    choices = plan_new_source(folder, project, params.data, preset) | VERSIONED_SOURCE
    is_planned = params.model.keeps_shape  # the plan is for no other network
    own = "data.source", "data.classes", "data.min_area"
    return {key: choice for key, choice in choices.items() if is_planned or key in own}


def _require_up_to_date(project: Path) -> None:
    """Or the new version would silently lack what a teammate has added."""
    if not (project / DATASET).is_dir():
        raise UserError(f"{DATASET} is missing; run `dvc pull` first")
    if (project / POINTER).exists() and json.loads(dvc(project, "status", "--json", POINTER)):
        raise UserError(
            f"{DATASET} is not as {POINTER} records it. After a `git pull`, run `dvc pull`; to "
            f"keep your own edits, run `dvc add {DATASET}`"
        )


def _require_name(dataset: Path, name: str, replace: bool) -> None:
    parts = read_layout(FileTree(dataset)).parts if dataset.exists() else []
    if dataset.exists() and not parts:
        raise UserError(
            f"{DATASET} is not made of parts. Move its files into one folder inside it, and list "
            f"that under `parts` in {DATASET / LAYOUT_FILE}"
        )
    if replace and name not in parts:
        raise UserError(f"--replace: no part is called {name}; there are: {listing(parts)}")
    taken = [LAYOUT_FILE, *(path.name for path in dataset.glob("*"))]
    if not replace and path_key(name) in map(path_key, taken):
        raise UserError(
            f"{DATASET / name} exists. Give this batch another --name, or use --replace if it is "
            "a new version of that part"
        )


@contextmanager
def _undone_on_failure(dataset: Path, name: str) -> Iterator[None]:
    """A part of that name is put aside for the block."""
    part, layout = dataset / name, dataset / LAYOUT_FILE
    before = layout.read_bytes() if layout.exists() else None
    dataset.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=dataset.parent) as temporary:
        aside = part.rename(Path(temporary, name)) if part.exists() else None
        try:
            yield
        except BaseException:
            shutil.rmtree(dataset if before is None else part, ignore_errors=True)
            if before is not None and layout.read_bytes() != before:
                layout.write_bytes(before)
            if aside:
                aside.rename(part)
            raise


def _new_classes(folder: Path, name: str, params: DataParams) -> list[str]:
    """Those that only this part has a training box of. It fails where the parts do not join."""
    dataset, params = read_folder(folder), params.model_copy(update={"classes": [], "merge": {}})
    splits = choose_splits(dataset, params)
    earlier = {
        name_key(box.label)
        for image in dataset.splits.get("train", splits["train"])
        if image.has_labels and not is_within(image.origins[0], name)
        for box in image.annotations
    }
    classes = choose_classes(dataset, splits, params).names
    return [one for one in classes if name_key(one) not in earlier]


def _with_classes(params: DataParams, new: list[str], replace: bool) -> Choices:
    members = [member for names in params.merge.values() for member in names]
    known = set(map(name_key, [*params.classes, *params.merge, *members]))
    if not params.classes or not (new := [name for name in new if name_key(name) not in known]):
        return {}
    if replace:  # the user may have deleted them
        print(f"It has classes that data.classes leaves out: {listing(new)}")
        return {}
    print(
        f"New classes: {listing(new)}. If one is an earlier class by another name, see data.merge."
    )
    return {"data.classes": Choice(params.classes + new, "delete those you do not want")}

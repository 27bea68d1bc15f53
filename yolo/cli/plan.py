"""`yolo-dvc plan`, which `init --data` runs too."""

import io
import json
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from yolo.app import paths
from yolo.cli.project import require_project
from yolo.config.data import DataParams
from yolo.config.settings import load_settings
from yolo.data.classes import choose_classes
from yolo.data.selection import select, truth_of
from yolo.data.sources import open_source
from yolo.data.splits import choose_splits
from yolo.errors import UserError, listing
from yolo.params import load_params
from yolo.planner import plan
from yolo.presets import PRESETS, Choice, Choices, Preset, preset_behind
from yolo.utils.text import read_text


def run(data: Path | None, write: bool, preset: str | None = None) -> None:
    project = require_project(Path())
    path = project / paths.PARAMS
    params = load_params(path)
    if not params.model.keeps_shape:
        raise UserError(f"the plan is for model.name yolo, not {params.model.name}")
    chosen = PRESETS[preset] if preset else preset_behind(params.model, params.train)
    if data:
        choices = plan_new_source(data.resolve(), project, params.data, chosen)
    else:
        choices, _ = _plan_source(project / params.data.source, params.data, chosen)
    show(choices)
    if write:
        path.write_text(with_choices(read_text(path), choices), encoding="utf-8")
        print(f"Wrote them to {path}. Next: dvc params diff && dvc repro")
    else:
        print(f"`--write` puts them in {path}.")


def plan_new_source(source: Path, project: Path, params: DataParams, preset: Preset) -> Choices:
    """With every class and object of the dataset."""
    if not source.exists():
        raise UserError(f"--data: {source} does not exist")
    require_apart(source, project)
    choices, classes = _plan_source(
        source, params.model_copy(update={"classes": [], "min_area": 0}), preset
    )
    return {
        "data.source": Choice(str(source), "not versioned, so a teammate needs their own copy"),
        "data.classes": Choice(classes, "all with a training box; delete those you do not want"),
        "data.min_area": Choice(0, "so that every object is learnt and scored"),
    } | choices


def require_apart(source: Path, project: Path) -> None:
    if project.is_relative_to(source) or source == project / "data":
        raise UserError(f"{source} would hold the project's outputs; keep the two apart")


def show(choices: Choices) -> None:
    for key, (value, reason) in choices.items():
        written = json.dumps(value, ensure_ascii=False)
        print(f"  {key}: {written if len(written) < 200 else written[:200] + '…'}  # {reason}")


def with_choices(text: str, choices: Choices) -> str:
    """params.yaml with each value and its reason, and all else as it was. DVC edits it this way."""
    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 2**20
    params = yaml.load(text)
    for name, (value, reason) in choices.items():
        *sections, key = name.split(".")
        place = params
        for section in sections:
            place = place.setdefault(section, CommentedMap())
        if isinstance(value, list):
            value = CommentedSeq(value)
            value.fa.set_flow_style()
        place[key] = value
        # A comment's token also holds the blank lines and comments up to the next key.
        earlier = place.ca.items.get(key, [None] * 3)[2]
        following = earlier.value.partition("\n")[2] if earlier else ""
        place.yaml_add_eol_comment(f"{reason}\n{following}", key, column=0)
    yaml.dump(params, written)
    return written.getvalue()


def _plan_source(source: Path, params: DataParams, preset: Preset) -> tuple[Choices, list[str]]:
    """And the classes that have a training box."""
    with open_source(source, load_settings()) as dataset:
        splits = choose_splits(dataset, params)
        classes = choose_classes(dataset, splits, params)
        train = select("train", splits["train"], classes, params)
    chosen = [one for one in train.chosen if one.has_object]
    if not chosen:
        raise UserError(f"{source}: no usable training box. {listing(train.faults, 5, '; ')}")
    objects = truth_of(chosen).objects
    choices = plan(objects, np.array([one.frame for one in chosen]), preset).choices
    return choices, [classes.names[label] for label in np.unique(objects.labels)]

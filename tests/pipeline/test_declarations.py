"""dvc.yaml against what each stage really imports, reads and writes."""

import json
from pathlib import Path

import pytest
import yaml

from tests.imports import ROOT, reachable, sources
from tests.pipeline.conftest import STAGES

PIPELINE = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
# These check, print or name paths. They cannot change what a stage writes, so none is a dep.
NO_EFFECT = {
    "stages/advice.py",
    "stages/guard.py",
    "stages/live_map.py",
    "stages/user_paths.py",
    "yolo/app/paths.py",
    "yolo/params.py",
    "yolo/utils/progress.py",
}
SECTIONS = {
    name: f"yolo/config/{name}.py" for name in ("data", "train", "detect", "evaluate", "plot")
}
SECTIONS["model"] = "yolo/config/networks/choice.py"

SPY = """
import json, os, runpy, sys
import stages.live_map
from yolo.params import Params

opened, sections = set(), set()
def watch(event, arguments):
    if event == "open" and not isinstance(arguments[0], int):
        opened.add(os.path.abspath(arguments[0]))
def read_section(params, name):
    if sys._getframe(1).f_globals["__name__"] != "yolo.params":
        sections.update({name} & set(Params.model_fields))
    return object.__getattribute__(params, name)

sys.addaudithook(watch)
Params.__getattribute__ = read_section
stages.live_map.live_map = lambda snapshot: 0.0
runpy.run_module("stages." + sys.argv[1], run_name="__main__")
torch = "torch" in sys.modules
print(json.dumps({"files": list(opened), "sections": list(sections), "torch": torch}))
"""


def needed_code(name):
    params = PIPELINE[name]["params"]
    sections = SECTIONS if params == [{"params.yaml": None}] else params
    return reachable([f"stages/{name}.py", *map(SECTIONS.get, sections)], without=NO_EFFECT)


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_declares_the_code_that_it_runs_and_no_other(name):
    deps = [dep for dep in PIPELINE[name]["deps"] if dep.startswith(("yolo", "stages"))]
    files = {file for dep in deps for file in ([dep] if dep.endswith(".py") else sources(dep))}
    assert {file for file in files if not file.endswith("__init__.py")} == needed_code(name)


def test_training_needs_nothing_that_comes_after_it():
    later = "evaluation", "report", "cli", "inference", "export", "data", "config/detect"
    folders = tuple(f"yolo/{name}" for name in (*later, "config/evaluate", "config/plot"))
    assert not [file for file in needed_code("train") if file.startswith(folders)]


def test_code_that_changes_no_result_reruns_nothing(repo):
    for name in (*NO_EFFECT, "weights/README.md", "yolo/__init__.py", *sources("yolo/cli")):
        with (repo.root / name).open("a") as file:
            file.write("# a comment\n")
    assert repo.json("status") == {}
    for name in (*sources("yolo/evaluation"), *sources("yolo/report"), "yolo/config/evaluate.py"):
        with (repo.root / name).open("a") as file:
            file.write("# a comment\n")
    assert repo.repro() == ["evaluate", "plot", "export"]


def declared(stage):
    entries = [e for kind in ("deps", "outs", "metrics", "plots") for e in stage.get(kind, [])]
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    paths = {"${data.source}": "data/photos", "${model.files}": "weights"}
    return [paths.get(name, name) for name in names] + ["params.yaml", "dvc.yaml"]


def test_each_stage_declares_the_files_and_params_that_it_uses(repo, finished):
    assert list(PIPELINE) == STAGES
    for name, stage in PIPELINE.items():
        used = json.loads(repo.run("python", "-c", SPY, name).splitlines()[-1])
        own = [Path(file) for file in used["files"] if Path(file).is_relative_to(repo.root)]
        own = [path for path in own if "__pycache__" not in path.parts and path.suffix != ".py"]
        covers = [repo.root / entry for entry in declared(stage)]
        if name == "train":
            covers.append(repo.root / "models/checkpoints")
        assert [path for path in own if not any(map(path.is_relative_to, covers))] == [], name
        if stage["params"] != [{"params.yaml": None}]:
            assert sorted(used["sections"]) == stage["params"]
        assert used["torch"] == (name in ("train", "detect", "trace"))
    assert repo.outputs() == finished.outputs()  # so the live mAP had no say

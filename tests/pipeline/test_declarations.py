"""dvc.yaml against what each stage really imports, reads and writes."""

import json
from pathlib import Path

import yaml

from tests.pipeline.conftest import STAGES

SPY = """
import json, os, runpy, sys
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
stage = runpy.run_module("stages." + sys.argv[1], run_name="__main__")
files = [vars(module).get("__file__") for module in list(sys.modules.values())]
files = [file for file in files if file and os.path.isfile(file)] + [stage["__file__"], *opened]
print(json.dumps({"files": files, "sections": list(sections), "torch": "torch" in sys.modules}))
"""


def declared(stage):
    entries = [e for kind in ("deps", "outs", "metrics", "plots") for e in stage.get(kind, [])]
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    paths = {"${data.source}": "data/photos", "${model.files}": "weights"}
    return [paths.get(name, name) for name in names] + ["params.yaml"]


def only_a_docstring(path):
    return path.name == "__init__.py" and len(path.read_text().splitlines()) == 1


def test_each_stage_declares_what_it_uses(repo):
    stages = yaml.safe_load((repo.root / "dvc.yaml").read_text())["stages"]
    assert list(stages) == STAGES
    for name, stage in stages.items():
        used = json.loads(repo.run("python", "-c", SPY, name).splitlines()[-1])
        own = [Path(file) for file in used["files"] if Path(file).is_relative_to(repo.root)]
        own = [
            path for path in own if "__pycache__" not in path.parts and not only_a_docstring(path)
        ]
        covers = [repo.root / entry for entry in declared(stage)]
        assert [path for path in own if not any(map(path.is_relative_to, covers))] == [], name

        code = [path for path in covers if path.is_relative_to(repo.root / "yolo")]
        assert [path for path in code if not any(p.is_relative_to(path) for p in own)] == [], name
        if stage["params"] != [{"params.yaml": None}]:
            assert sorted(used["sections"]) == stage["params"]
        assert used["torch"] == (name in ("train", "detect", "export"))

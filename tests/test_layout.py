"""Imports point one way, and a network's details stay with it."""

import ast
import re

import pytest

from tests.imports import ROOT, imported_files, imported_modules, reachable, sources

BASE = ["errors", "utils", "config", "core"]
# What each package may import besides itself. docs/development.md shows the same.
MAY_IMPORT = {
    **{name: BASE[:index] for index, name in enumerate(BASE)},
    "params": BASE[:3],
    "data": BASE,
    "presets": BASE,
    "planner": [*BASE, "presets"],
    "evaluation": BASE,
    "models": BASE,
    "training": [*BASE, "models"],
    "inference": [*BASE, "models"],
    "export": [*BASE, "models", "inference"],
    "report": [*BASE, "params", "data", "evaluation"],
    "app": [*BASE, "models"],
}
MAY_IMPORT["cli"] = [name for name in MAY_IMPORT if name != "training"]
FILES = [file for file in sources("yolo") if not re.fullmatch(r"yolo/__\w+\.py", file)]


def package(file):
    return file.split("/")[1].removesuffix(".py")


def test_imports_point_one_way():
    wrong = [
        (file, other)
        for file in FILES
        for other in imported_files(file)
        if other.startswith("stages")
        or package(other) not in (package(file), *MAY_IMPORT[package(file)])
    ]
    assert wrong == []
    manual = (ROOT / "docs/development.md").read_text()
    assert [name for name in MAY_IMPORT if not re.search(rf"\n  {name}(/|\.py)", manual)] == []


@pytest.mark.parametrize("name", ["utils", "config", "core", "data", "evaluation", "report"])
def test_a_package_needs_no_torch(name):
    files = reachable(sources(f"yolo/{name}"))
    assert not {"torch", "torchvision", "timm"} & set().union(*map(imported_modules, files))


def test_only_the_command_line_knows_dvc_and_only_programs_print():
    library = [file for file in FILES if package(file) != "cli"]
    assert not [file for file in library if "dvc.api" in imported_modules(file)]
    assert not [file for file in library if re.search(r"\bprint\(", (ROOT / file).read_text())]


def test_a_network_is_known_only_to_its_own_packages():
    own = "yolo/config/networks/", "yolo/models/darknet/", "yolo/models/skipnet/"
    knowing = {
        file
        for file in [*FILES, *sources("stages")]
        if not file.startswith(own)
        and re.search(
            r'"(skipnet|darknet)"|\.(skipnet|darknet)\b|params\.(cfg|weights|names)\b|spec\.cfg',
            (ROOT / file).read_text(),
        )
    }
    assert knowing == {"yolo/models/factory.py", "yolo/models/file.py"}


def test_no_stage_depends_on_an_init_file():
    """They are no stage's deps, so they may define no function or class that a stage uses."""
    for file in sources("yolo"):
        if file.endswith("__init__.py"):
            nodes = ast.walk(ast.parse((ROOT / file).read_text()))
            defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
            assert defined <= {"__getattr__"}, file

"""The import graph of this repository's own code, read from its source."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]


def sources(folder):
    return sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / folder).rglob("*.py"))


@cache
def imported_modules(file):
    """Dotted names, of imports inside functions too. `a.b` from `from a import b` is included."""
    names = set()
    for node in ast.walk(ast.parse((ROOT / file).read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def imported_files(file):
    """Without any __init__.py."""
    files = (name.replace(".", "/") + ".py" for name in imported_modules(file))
    return {file for file in files if (ROOT / file).is_file()}


def reachable(files, without=()):
    found, pending = set(), set(files)
    while pending := pending - found - set(without):
        found |= pending
        pending = {other for file in pending for other in imported_files(file)}
    return found

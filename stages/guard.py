"""Failing a stage whose params, code or data change while it runs.

DVC hashes those after the stage ends, and would file its result under inputs that did not make it.
"""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from stages import STARTED_NS
from yolo.app import paths
from yolo.app.environment import warn_of_other_versions
from yolo.app.program import entry_point
from yolo.config.schema import flatten, read_yaml
from yolo.errors import UserError, listing
from yolo.params import Params, load_params

CODE = ("stages", "yolo")
DVCIGNORE = Path(".dvcignore")


@contextmanager
def running(stage: str) -> Iterator["Inputs"]:
    """Every stage checks all the params, so that a mistake shows before any long work."""
    with entry_point():
        inputs = Inputs(stage, load_params(paths.PARAMS))
        warn_of_other_versions(paths.REQUIREMENTS)
        for folder in (paths.MODELS, paths.METRICS, paths.REPORTS):
            folder.mkdir(exist_ok=True)
        yield inputs
        inputs.check()


class Inputs:
    """What dvc.yaml declares for a stage, as it was when the stage started."""

    def __init__(self, stage: str, params: Params) -> None:
        self.params, self._stage = params, stage
        declared = read_yaml(paths.PIPELINE)["stages"][stage]
        self._values = values = flatten(params.model_dump())
        self._sections = declared.get("params", [])
        self._deps = [
            Path(re.sub(r"\$\{(.+?)\}", lambda key: str(values.get(key[1], key[0])), dep))
            for dep in declared.get("deps", [])
        ]
        self._files = _fingerprints(self._deps)
        # Python may have read either version of code that was saved since it started.
        code, now = [path for path in self._files if path.parts[0] in CODE], time.time_ns()
        self._refuse(_watched([p for p in code if STARTED_NS <= p.stat().st_mtime_ns <= now]))

    def check(self) -> None:
        self._refuse(self._changed_params() + self._changed_files(self._deps))

    def check_images(self) -> None:
        """Only what a running stage may still read."""
        self._refuse(self._changed_files([d for d in self._deps if paths.EXTRACTED in d.parents]))

    def _changed_params(self) -> list[str]:
        try:
            now = flatten(load_params(paths.PARAMS).model_dump())
        except UserError as error:
            return [str(error)]
        whole_file = not all(isinstance(section, str) for section in self._sections)
        return [
            f"{key} (from {self._values.get(key)} to {now.get(key)})"
            for key in self._values | now
            if self._values.get(key) != now.get(key)
            and (whole_file or any(f"{key}.".startswith(f"{s}.") for s in self._sections))
        ]

    def _changed_files(self, deps: list[Path]) -> list[str]:
        now = _fingerprints(deps)
        changed = (path for path in self._files | now if self._files.get(path) != now.get(path))
        return _watched([path for path in changed if any(map(path.is_relative_to, deps))])

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            kept = " Training then resumes from its checkpoint." if self._stage == "train" else ""
            raise UserError(
                f"changed while `{self._stage}` ran: {listing(changes, 8)}. DVC would file the "
                "result under inputs that did not make it. Run again with the new ones, or "
                f"change them back and run again.{kept}"
            )


def _fingerprints(deps: list[Path]) -> dict[Path, object]:
    """By content; but a folder of data, which may be huge, by what DVC's own cache goes by."""
    fingerprints: dict[Path, object] = {}
    for dep in deps:
        is_data = dep.is_dir() and not any(map(dep.is_relative_to, CODE))
        for path in dep.rglob("*") if dep.is_dir() else [dep]:
            with suppress(FileNotFoundError):  # a broken link, or deleted just now
                if path.is_dir() or "__pycache__" in path.parts:
                    continue
                if is_data:
                    status = path.stat()
                    fingerprints[path] = status.st_size, status.st_mtime_ns, status.st_ino
                else:
                    fingerprints[path] = hashlib.sha256(path.read_bytes()).digest()
    return fingerprints


def _watched(files: list[Path]) -> list[str]:
    """Those that DVC does not ignore."""
    lines = DVCIGNORE.read_text("utf-8").splitlines() if files and DVCIGNORE.exists() else []
    return list(GitIgnoreSpec.from_lines(lines).match_files(map(str, files), negate=True))

"""`yolo-dvc compare`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("DVC_NO_ANALYTICS", "1")

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.scm import RevError
from dvc.utils.serialize import parse_yaml

from yolo.commands.project import require_project
from yolo.data.manifest import manifest_path, read_detections, read_manifest
from yolo.errors import UserError
from yolo.evaluation.comparison import Scored, compare, data_differences
from yolo.params import EvaluateParams

VAL, DETECTIONS = Path("data/extracted/val"), Path("reports/detections.json")


@dataclass(frozen=True)
class Revision:
    params: dict[str, Any]  # by dotted key
    pictures: str  # DVC's checksum of the scored split
    scored: Scored


def run(rev_a: str, rev_b: str) -> None:
    project = require_project(Path())
    first, second = _read(project, rev_a), _read(project, rev_b)

    rows = [
        [key, *(json.dumps(r.params.get(key), ensure_ascii=False) for r in (first, second))]
        for key in first.params | second.params
        if first.params.get(key) != second.params.get(key)
    ]
    print(_table([["param", rev_a, rev_b], *rows]) if rows else "No param differs.", end="\n\n")

    rows = [["metric", rev_a, rev_b, "change", "95% interval", ""]]
    for name, (before, after, low, high) in compare(first.scored, second.scored).items():
        verdict = "higher" if low > 0 else "lower" if high < 0 else "no clear change"
        change, interval = f"{after - before:+.3f}", f"{low:+.3f} to {high:+.3f}"
        rows.append([name, f"{before:.3f}", f"{after:.3f}", change, interval, verdict])
    print(_table(rows), end="\n\n")

    one, other = first.scored.manifest, second.scored.manifest
    differences = data_differences(one, other)
    if not differences and one.image_size == other.image_size and first.pictures != second.pictures:
        differences = ["the pictures' contents differ"]
    if differences:
        print(f"The two were scored on different data: {'; '.join(differences)}.")
        print("A change may come from the data and not the model. Only shared images are paired.")
    else:
        print(f"The interval is a paired bootstrap over the {len(one.files)} validation images.")
    print("It leaves out seed noise: to see that, compare two runs that differ only in train.seed.")


def _read(project: Path, name: str) -> Revision:
    """Params come from dvc.lock, which has those that the results were made with."""
    try:
        files = DVCFileSystem(str(project), rev=None if name == "workspace" else name)
        stages = parse_yaml(files.read_text("/dvc.lock", encoding="utf-8"), "dvc.lock")["stages"]
        sections = {}
        for stage in ("extract", "train", "detect", "evaluate"):
            sections.update(stages[stage]["params"]["params.yaml"])
    except RevError:
        raise UserError(f"{name} is neither a Git revision nor a DVC experiment") from None
    except (FileNotFoundError, KeyError):
        raise UserError(f"{name} has no finished run in its dvc.lock") from None
    except DvcException as error:
        raise UserError(f"{name}: {error}") from None

    checksums = {
        (stage, kind, entry["path"]): entry["md5"]
        for stage, kinds in stages.items()
        for kind in ("deps", "outs")
        for entry in kinds.get(kind, [])
    }
    pictures = checksums["extract", "outs", VAL.as_posix()]
    if checksums["detect", "deps", VAL.as_posix()] != pictures:
        raise UserError(f"{name}: its detections are older than its data; `dvc repro` did not end")

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / VAL).mkdir(parents=True)
        (folder / DETECTIONS).parent.mkdir()
        for path in (manifest_path(VAL), DETECTIONS):
            try:
                (folder / path).write_bytes(files.read_bytes(f"/{path.as_posix()}"))
            except (OSError, DvcException):
                raise UserError(
                    f"{name}: {path} is not in DVC's cache or remote. Fetch it with "
                    "`dvc fetch --all-commits` or `dvc exp pull`, or run that revision again"
                ) from None
        threshold = EvaluateParams.model_validate(sections["evaluate"]).threshold
        scored = Scored(
            read_manifest(folder / VAL), read_detections(folder / DETECTIONS), threshold
        )
    return Revision(_flat(sections), pictures, scored)


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

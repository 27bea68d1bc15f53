"""`yolo-dvc compare`."""

import hashlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("DVC_NO_ANALYTICS", "1")

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.scm import RevError
from dvc.utils.serialize import parse_yaml
from dvc_data.index import DataIndexDirError

from yolo.app.paths import DETECTIONS, VAL
from yolo.cli.project import require_project
from yolo.config.evaluate import EvaluateParams
from yolo.config.schema import flatten
from yolo.core.manifest import manifest_path, read_detections, read_manifest
from yolo.errors import UserError
from yolo.evaluation.comparison import Scored
from yolo.evaluation.comparison_text import Revision, describe


def run(rev_a: str, rev_b: str) -> None:
    project = require_project(Path())
    print(describe(_read(project, rev_a), _read(project, rev_b)))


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
            except (OSError, DvcException, DataIndexDirError):
                raise UserError(
                    f"{name}: {path} is not in DVC's cache or remote. If it was never pushed, ask "
                    "its author for `dvc push --all-commits` or `dvc exp push`, or run it again"
                ) from None
        found = hashlib.md5((folder / DETECTIONS).read_bytes(), usedforsecurity=False).hexdigest()
        if found != checksums["detect", "outs", DETECTIONS.as_posix()]:
            raise UserError(f"{name}: its results are not those of its dvc.lock; run `dvc pull`")
        threshold = EvaluateParams.model_validate(sections["evaluate"]).threshold
        scored = Scored(
            read_manifest(folder / VAL), read_detections(folder / DETECTIONS), threshold
        )
    return Revision(name, flatten(sections), scored)

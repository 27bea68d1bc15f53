"""The report of a model file alone, without the parts on training."""

import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from yolo.core.boxes import Detections
from yolo.core.manifest import Manifest
from yolo.data.summary import Summary
from yolo.evaluation.results import Evaluation
from yolo.params import Params
from yolo.report.checksums import checksum
from yolo.report.report import Scoring, write_figures, write_page
from yolo.utils.files import write_whole


def write_report(
    path: Path,
    model: Path,
    sections: dict[str, Any],
    account: Summary | None,
    val: Manifest,
    detections: Detections,
    evaluation: Evaluation,
) -> None:
    """`sections` are the params that apply. An extracted split comes without an `account`."""
    command = f"sha256sum {shlex.quote(model.name)}"  # the page gets shared, so not its whole path
    scoring = Scoring(
        params=Params.model_construct(**sections),
        data_summary=json.loads(account.to_json()) if account else {},
        val=val,
        detections=detections,
        evaluation=evaluation,
        checksums={"model": checksum(model)._replace(command=command)},
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        write_figures(scoring, figures := Path(folder, "figures"))
        write_page(scoring, page := Path(folder, "index.html"), figures)
        write_whole(path, page.read_bytes())

"""`yolo-dvc val`: a model file's scores on a labelled folder, without a project."""

import json
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from yolo.cli.assignments import parse_assignments
from yolo.cli.model import open_detector
from yolo.cli.scoring import read_split, score
from yolo.errors import UserError
from yolo.evaluation.results import Evaluation
from yolo.evaluation.summary import format_metric, summary
from yolo.evaluation.tables import tables

COLUMNS = ("objects", "detections", "precision", "recall", "map50", "map", "best_threshold")


def run(
    model: Path,
    weights: Path | None,
    names: Path | None,
    dataset: Path,
    split: str | None,
    threshold: str | None,
    set_param: list[str],
    as_json: bool,
    report: Path | None,
) -> None:
    if report:
        if report.resolve().exists():
            raise UserError(f"{report} exists, and nothing is overwritten: name a new file")
        from yolo.cli.val_report import write_report  # a light install fails before the work

    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr) if as_json else nullcontext():
        detector, work = open_detector(model, weights, names, threshold), Path(folder)
        changes = parse_assignments(set_param)
        manifest, account, data = read_split(dataset, split, detector.engine.spec, changes, work)
        print(account or f"{len(manifest.files)} images, as the pipeline extracted them")
        evaluation, detections = score(detector, manifest)
        print(summary(evaluation), _class_table(evaluation), sep="\n\n")
        if report:
            sections = {
                "data": data,
                "model": detector.engine.spec.params,
                "detect": detector.engine.params,
            }
            write_report(
                report, weights or model, sections, account, manifest, detections, evaluation
            )
            print(f"Open {report}")
    if as_json:
        print(
            json.dumps(evaluation.headline() | {"classes": tables(evaluation)["classes"]}, indent=2)
        )


def _class_table(evaluation: Evaluation) -> str:
    rows = [["class", *COLUMNS]] + [
        [str(row["class"]), *(format_metric(key, row[key]) for key in COLUMNS)]  # type: ignore[arg-type]
        for row in tables(evaluation)["classes"]
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )

"""Score the detections."""

import json

from stages import project
from yolo.core.manifest import read_detections, read_manifest, read_snapshots
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.results import write_evaluation
from yolo.evaluation.summary import summary
from yolo.evaluation.tables import tables
from yolo.evaluation.validation_curve import COLUMNS, validation_curve
from yolo.params import Params
from yolo.utils.tables import write_csv


def main(params: Params) -> None:
    detections = read_detections(project.DETECTIONS)
    evaluation = evaluate(read_manifest(project.VAL), detections, params.evaluate.threshold)
    write_evaluation(project.EVALUATION, evaluation)
    metrics = json.dumps(evaluation.metrics(), indent=2) + "\n"
    (project.METRICS / "detection.json").write_text(metrics, encoding="utf-8")
    for name, table in tables(evaluation).items():
        write_csv(project.METRICS / f"{name}.csv", table)
    curve = validation_curve(
        read_manifest(project.MONITOR).truth, read_snapshots(project.SNAPSHOTS)
    )
    write_csv(project.VALIDATION, curve, COLUMNS)
    print(summary(evaluation))


if __name__ == "__main__":
    project.run(main)

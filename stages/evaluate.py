"""Score the detections."""

import json

from stages.guard import running
from yolo.app import paths
from yolo.core.manifest import read_detections, read_manifest, read_snapshots
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.results import write_evaluation
from yolo.evaluation.summary import summary
from yolo.evaluation.tables import tables
from yolo.evaluation.validation_curve import COLUMNS, validation_curve
from yolo.params import Params
from yolo.utils.tables import write_csv


def main(params: Params) -> None:
    detections = read_detections(paths.DETECTIONS)
    evaluation = evaluate(read_manifest(paths.VAL), detections, params.evaluate.threshold)
    write_evaluation(paths.EVALUATION, evaluation)
    metrics = json.dumps(evaluation.headline(), indent=2) + "\n"
    paths.SCORES.write_text(metrics, encoding="utf-8")
    for name, table in tables(evaluation).items():
        write_csv(paths.METRICS / f"{name}.csv", table)
    curve = validation_curve(read_manifest(paths.MONITOR), read_snapshots(paths.SNAPSHOTS))
    write_csv(paths.VALIDATION, curve, COLUMNS)
    print(summary(evaluation))


if __name__ == "__main__":
    with running("evaluate") as inputs:
        main(inputs.params)

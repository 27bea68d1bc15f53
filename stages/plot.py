"""Draw the figures and the page."""

import json

from stages.guard import running
from yolo.app import paths
from yolo.core.manifest import manifest_path, read_detections, read_manifest
from yolo.core.spec import require_spec
from yolo.data.areas import read_areas
from yolo.evaluation.results import read_evaluation
from yolo.params import Params
from yolo.report.checksums import checksum
from yolo.report.report import Run, write_figures, write_page
from yolo.utils.tables import read_columns


def main(params: Params) -> None:
    run = Run(
        params=params,
        data_summary=json.loads(paths.DATA_SUMMARY.read_bytes()),
        train=read_manifest(paths.TRAIN),
        val=read_manifest(paths.VAL),
        areas=read_areas(paths.EXTRACTED),
        model=require_spec(paths.MODEL),
        losses=read_columns(paths.LOSS),
        validation=read_columns(paths.VALIDATION),
        detections=read_detections(paths.DETECTIONS),
        evaluation=read_evaluation(paths.EVALUATION),
        checksums={
            "model": checksum(paths.MODEL),
            "scored images and labels": checksum(paths.VAL),
            "training labels": checksum(manifest_path(paths.TRAIN)),
        },
    )
    write_figures(run, paths.FIGURES)
    write_page(run, paths.PAGE, paths.FIGURES)
    print(f"Open {paths.PAGE}")


if __name__ == "__main__":
    with running("plot") as inputs:
        main(inputs.params)

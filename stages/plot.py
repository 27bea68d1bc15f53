"""Draw the figures and the page."""

import json

from stages import project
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
        data_summary=json.loads(project.DATA_SUMMARY.read_bytes()),
        train=read_manifest(project.TRAIN),
        val=read_manifest(project.VAL),
        areas=read_areas(project.EXTRACTED),
        model=require_spec(project.MODEL),
        losses=read_columns(project.LOSS),
        validation=read_columns(project.VALIDATION),
        detections=read_detections(project.DETECTIONS),
        evaluation=read_evaluation(project.EVALUATION),
        checksums={
            "model": checksum(project.MODEL),
            "scored images and labels": checksum(project.VAL),
            "training labels": checksum(manifest_path(project.TRAIN)),
        },
    )
    figures, page = project.REPORTS / "figures", project.REPORTS / "index.html"
    write_figures(run, figures)
    write_page(run, page, figures)
    print(f"Open {page}")


if __name__ == "__main__":
    project.run(main)

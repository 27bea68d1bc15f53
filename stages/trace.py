"""Trace the model into ONNX: the slow part of exporting, which no threshold changes."""

from stages.guard import running
from yolo.app import paths
from yolo.params import Params


def main(params: Params) -> None:
    from yolo.export.onnx import export
    from yolo.models.file import load_model

    export(load_model(paths.MODEL), params.detect, paths.TRACED)


if __name__ == "__main__":
    with running("trace") as inputs:
        main(inputs.params)

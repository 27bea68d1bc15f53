"""Write the model as ONNX."""

from stages.guard import running
from yolo.app import paths
from yolo.params import Params


def main(params: Params) -> None:
    from yolo.export.onnx import export
    from yolo.models.file import load_model

    export(load_model(paths.MODEL), params.detect, paths.ONNX_MODEL)
    print(f"Wrote {paths.ONNX_MODEL}")


if __name__ == "__main__":
    with running("export") as inputs:
        main(inputs.params)

"""Write the model as ONNX."""

from stages import project
from yolo.params import Params


def main(params: Params) -> None:
    from yolo.export.onnx import export
    from yolo.models.file import load_model

    export(load_model(project.MODEL), params.detect, project.ONNX_MODEL)
    print(f"Wrote {project.ONNX_MODEL}")


if __name__ == "__main__":
    project.run(main)

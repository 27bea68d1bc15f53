"""Write the ONNX model that ships: the traced one, with the threshold that was scored."""

from stages.guard import running
from yolo.app import paths
from yolo.export.threshold import with_threshold
from yolo.params import Params


def main(params: Params) -> None:
    content = with_threshold(paths.TRACED.read_bytes(), params.evaluate.threshold)
    paths.ONNX_MODEL.write_bytes(content)
    print(f"Wrote {paths.ONNX_MODEL}")


if __name__ == "__main__":
    with running("export") as inputs:
        main(inputs.params)

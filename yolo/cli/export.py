"""`yolo-dvc export`."""

from pathlib import Path

from yolo.cli.project import params_for
from yolo.errors import UserError
from yolo.inference.detector import is_onnx


def run(
    model: Path, output: Path | None, weights: Path | None, names: Path | None, raw: bool
) -> None:
    output = output or Path(f"{(weights or model).stem}.onnx")
    if not is_onnx(output):
        raise UserError(f"{output}: the name should end in .onnx")
    if output.resolve().exists():  # `new/../model.onnx` does not, until `new` is made
        raise UserError(f"{output} exists, and nothing is overwritten: name a new file with -o")
    params, _ = params_for(model)

    from yolo.export.onnx import export, export_raw, raw_size
    from yolo.models.file import load_model

    network = load_model(model, weights, names)
    output.parent.mkdir(parents=True, exist_ok=True)
    if raw:
        export_raw(network, output)
    else:
        export(network, params.detect, output)
    spec = network.spec
    size = "any size" if spec.keeps_shape and not raw else "{} x {} pixels".format(*raw_size(spec))
    print(f"Wrote {output}: {len(spec.classes)} classes, {size}")

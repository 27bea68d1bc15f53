"""`yolo-dvc export`."""

from pathlib import Path

from yolo.app.paths import EXTRACTED
from yolo.cli.model import parse_threshold
from yolo.cli.project import params_for
from yolo.config.detect import describe_threshold
from yolo.errors import UserError
from yolo.export.threshold import with_threshold
from yolo.inference.detector import Detector, is_onnx
from yolo.utils.files import write_whole


def run(
    model: Path,
    output: Path | None,
    weights: Path | None,
    names: Path | None,
    raw: bool,
    threshold: str | None,
    int8: bool,
    data: Path | None,
) -> None:
    output = output or Path(f"{(weights or model).stem}{'.int8' if int8 else ''}.onnx")
    if not is_onnx(output):
        raise UserError(f"{output}: the name should end in .onnx")
    if output.resolve().exists():  # `new/../model.onnx` does not, until `new` is made
        raise UserError(f"{output} exists, and nothing is overwritten: name a new file with -o")
    if raw and (int8 or threshold or is_onnx(model)):
        raise UserError(
            "--raw takes a model that runs in torch, and neither --int8 nor --threshold"
        )
    if data and not int8:
        raise UserError("--data is only for --int8")
    (params, params_file), given = params_for(model), parse_threshold(threshold)
    if int8 and not (data or params_file):
        raise UserError("--int8 calibrates on training pictures: name their dataset with --data")

    if is_onnx(model):
        engine = Detector.load(model, device="cpu").engine
        spec, content = engine.spec, model.read_bytes()
        given = engine.threshold if given is None else given
        size = spec.input_size
    else:
        from yolo.export.onnx import raw_size, to_onnx, to_raw_onnx
        from yolo.models.file import load_model

        network = load_model(model, weights, names)
        content = to_raw_onnx(network) if raw else to_onnx(network, params.detect)
        spec, size = network.spec, raw_size(network.spec)
    details = "any size" if spec.keeps_shape and not raw else "{} x {} pixels".format(*size)
    if not raw:
        given = params.evaluate.threshold if given is None else given
        content = with_threshold(content, given)
        details += f", threshold {describe_threshold(given)}"
    if int8:
        from yolo.cli.int8 import quantize_and_compare

        content = quantize_and_compare(content, data or Path(str(params_file)).parent / EXTRACTED)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(output, content)
    print(f"Wrote {output}: {len(spec.classes)} classes, {details}")

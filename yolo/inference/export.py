"""Writing the ONNX model."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch

from yolo.inference.torch_engine import EndToEnd
from yolo.models.file import load_model
from yolo.models.spec import METADATA_KEY
from yolo.params import DetectParams

OPSET = 18


def export(source: Path, params: DetectParams, target: Path) -> None:
    network = load_model(source)
    spec, traced = network.spec, io.BytesIO()
    example = torch.zeros(2, spec.image_size, spec.image_size, 3, dtype=torch.uint8)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's, about sizes that are fixed on purpose
        # The torch.export route is several times slower.
        torch.onnx.export(
            EndToEnd(network, params),
            (example,),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["images"],
            output_names=["detections"],
            dynamic_axes={"images": {0: "batch"}, "detections": {0: "detections"}},
            autograd_inlining=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 8
    metadata = {
        METADATA_KEY: spec.model_dump_json(),
        "classes": json.dumps(spec.classes, ensure_ascii=False),
        "detect": params.model_dump_json(),
    }
    onnx.helper.set_model_props(model, metadata)
    target.write_bytes(model.SerializeToString())

"""Writing ONNX models."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from yolo.config.detect import DetectParams
from yolo.core.boxes import Size
from yolo.core.placement import round_up
from yolo.core.spec import METADATA_KEY, ModelSpec
from yolo.export.opencv import rewrite_for_opencv
from yolo.inference.torch_engine import EndToEnd
from yolo.models.network import Network

OPSET = 18


class Raw(nn.Module):
    """RGB [B, 3, H, W] from 0 to 1, as OpenCV's blobFromImage makes it, to the network's rows."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network.rows(images * 255)


def export(network: Network, params: DetectParams, target: Path) -> None:
    target.write_bytes(to_onnx(network, params))


def to_onnx(network: Network, params: DetectParams) -> bytes:
    """With its pre- and post-processing."""
    width, height = network.spec.input_size
    example = torch.zeros(2, height, width, 3, dtype=torch.uint8)
    module = EndToEnd(network, params)
    any_size = {1: "height", 2: "width"} if network.spec.keeps_shape else {}
    axes = {"images": {0: "batch"} | any_size, "detections": {0: "detections"}}
    model = _trace(module, network, example, axes)
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 8
    metadata = {
        METADATA_KEY: network.spec.model_dump_json(),
        "detect": module.params.model_dump_json(),
    }
    return _serialized(model, network, metadata)


def to_raw_onnx(network: Network) -> bytes:
    """Without NMS, and of one size, for runtimes that need fixed shapes."""
    width, height = raw_size(network.spec)
    axes = {"images": {0: "batch"}, "rows": {0: "batch"}}
    model = _trace(Raw(network), network, example := torch.zeros(2, 3, height, width), axes)
    _, rows, columns = model.graph.output[0].type.tensor_type.shape.dim
    rows.dim_value, columns.dim_value = network.rows(example[:1]).shape[1:]
    return _serialized(model, network, {})


def raw_size(spec: ModelSpec) -> Size:
    """A square holds a picture of any shape."""
    side = round_up(spec.image_size, spec.stride)
    return (side, side) if spec.keeps_shape else spec.input_size


def _trace(
    module: nn.Module, network: Network, example: Tensor, axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """`axes` has the input's and the output's name, and those of their axes that may vary."""
    network.slots(network.spec.input_size)  # made beforehand, they are constants to the tracer
    traced = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer's, about sizes that are fixed on purpose
        # The torch.export route is several times slower.
        torch.onnx.export(
            module.eval(),
            (example,),
            traced,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["images"],
            output_names=list(axes)[1:],
            dynamic_axes=axes,
            autograd_inlining=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    rewrite_for_opencv(model.graph)
    return model


def _serialized(model: onnx.ModelProto, network: Network, metadata: dict[str, str]) -> bytes:
    classes = json.dumps(network.spec.classes, ensure_ascii=False)
    onnx.helper.set_model_props(model, {"classes": classes, **metadata})
    return model.SerializeToString()

"""Quantising an exported model to 8 bits, with ONNX Runtime's tools. It needs no torch."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from yolo.core.boxes import Array
from yolo.errors import UserError
from yolo.inference.runtime import open_session, quantization

# Between quantised layers these run in 8 bits too. Elsewhere they would only add conversions.
FOLLOWERS = ("Relu", "Clip", "LeakyRelu", "Add", "MaxPool", "Concat")
MAX_STEM_CHANNELS = 4
MAX_WEIGHT = 64  # in steps either side of 0, with `reduce_range`


class _Pictures:
    def __init__(self, pictures: Iterable[Array]) -> None:
        self._inputs = ({"images": pixels[None]} for pixels in pictures)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantize(content: bytes, pictures: Sequence[Array]) -> bytes:
    """`pictures` are uint8 [height, width, 3], as the network sees them.

    Convolutions get fixed ranges from those. A transformer's linear layers find theirs as they run,
    since a few of their values are far larger than the rest.
    """
    model, tools = onnx.load_from_string(content), quantization()
    if any(node.op_type.endswith("QuantizeLinear") for node in model.graph.node):
        raise UserError("--int8: the model is quantised already")
    _inline_shared_weights(model.graph)
    static, dynamic = _choose_nodes(model.graph)
    # x86 processors without VNNI add products in 16 bits, which weights of 7 bits cannot overflow.
    # Depthwise layers take another path there, and need all 8 the most.
    full = {
        name: [{"reduce_range": False, "axis": 0}]
        for name in _depthwise_weights(model.graph, static)
    }
    weights = {"per_channel": True, "reduce_range": True, "weight_type": tools.QuantType.QInt8}
    _correct_biases(model, static, pictures)
    with TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        if static:
            tools.quantize_static(
                path,
                path,
                _Pictures(pictures),
                nodes_to_quantize=static,
                activation_type=tools.QuantType.QUInt8,
                # With an average of the pictures' ranges, an odd one costs the rest no precision.
                extra_options={"CalibMovingAverage": True, "TensorQuantOverrides": full},
                **weights,
            )
        if dynamic:
            tools.quantize_dynamic(path, path, ["MatMul"], nodes_to_quantize=dynamic, **weights)
        quantized = onnx.load(path)
    onnx.helper.set_model_props(quantized, {one.key: one.value for one in model.metadata_props})
    return quantized.SerializeToString()


def _inline_shared_weights(graph: onnx.GraphProto) -> None:
    """torch stores equal weights once, behind Identity nodes, where the quantiser misses them."""
    weights = {weight.name for weight in graph.initializer}
    aliases = [n for n in graph.node if n.op_type == "Identity" and n.input[0] in weights]
    originals = {node.output[0]: node.input[0] for node in aliases}
    for node in aliases:
        graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [originals.get(name, name) for name in node.input]


def _correct_biases(model: onnx.ModelProto, nodes: list[str], pictures: Sequence[Array]) -> None:
    """Rounding its weights shifts a layer's mean output. Its bias takes that back.

    Nagel et al., Data-Free Quantization Through Weight Equalization and Bias Correction, 2019.
    """
    graph = model.graph
    dense = [n for n in graph.node if n.op_type == "Conv" and n.name in nodes and _groups(n) == 1]
    if not dense:
        return
    probe, names = copy.deepcopy(model), [f"{conv.name}/mean" for conv in dense]
    for conv, name in zip(dense, names, strict=True):
        probe.graph.node.append(onnx.helper.make_node("GlobalAveragePool", conv.input[:1], [name]))
        probe.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    session = open_session(probe.SerializeToString(), threads=1, spinning=False)
    means = zip(*(session.run(names, {"images": pixels[None]}) for pixels in pictures), strict=True)

    stored = {weight.name: to_array(weight) for weight in graph.initializer}
    for conv, inputs in zip(dense, means, strict=True):
        weight, bias = stored[conv.input[1]], stored[conv.input[2]] if conv.input[2:] else 0
        step = np.abs(weight).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-12) / MAX_WEIGHT
        error = (weight / step).round() * step - weight
        shift = error.sum(axis=(2, 3)) @ np.mean(inputs, axis=0).ravel()
        conv.input[2:] = [f"{conv.name}/bias"]
        graph.initializer.append(from_array((bias - shift).astype(np.float32), conv.input[2]))
    used = {name for node in graph.node for name in node.input}
    for unused in [weight for weight in graph.initializer if weight.name not in used]:
        graph.initializer.remove(unused)


def _depthwise_weights(graph: onnx.GraphProto, nodes: list[str]) -> list[str]:
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    convs = (node for node in graph.node if node.op_type == "Conv" and node.name in nodes)
    return [n.input[1] for n in convs if shapes[n.input[1]][:2] == [_groups(n), 1]]


def _groups(conv: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in conv.attribute if attribute.name == "group"), 1)


def _choose_nodes(graph: onnx.GraphProto) -> tuple[list[str], list[str]]:
    """The first layer stays float, as it is slower in 8 bits; the last ones too, for precision."""
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    constants = {*shapes, "", *(n.output[0] for n in graph.node if n.op_type == "Constant")}

    def is_layer(node: onnx.NodeProto) -> bool:
        return node.op_type in ("Conv", "MatMul") and node.input[1] in shapes

    def is_stem(node: onnx.NodeProto) -> bool:
        return shapes[node.input[1]][1] * _groups(node) <= MAX_STEM_CHANNELS

    feeds_a_layer: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type != "Shape" and (is_layer(node) or feeds_a_layer.intersection(node.output)):
            feeds_a_layer.update(node.input)

    static, dynamic, quantized = [], [], set[str]()
    for node in (node for node in graph.node if feeds_a_layer.intersection(node.output)):
        if is_layer(node) and node.op_type == "MatMul":
            dynamic.append(node.name)
        elif (is_layer(node) and not is_stem(node)) or (
            node.op_type in FOLLOWERS and set() < set(node.input) - constants <= quantized
        ):
            static.append(node.name)
            quantized.update(node.output)
    return static, dynamic

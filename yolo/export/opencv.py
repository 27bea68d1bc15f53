"""Equal forms of the operators that OpenCV 5 gets wrong. Other runtimes take either."""

import onnx

POOLS = ("ReduceMean", "GlobalAveragePool")


def rewrite_for_opencv(graph: onnx.GraphProto) -> None:
    _replace_one_sided_clips(graph)
    _unfuse_broadcasts(graph)


def _replace_one_sided_clips(graph: onnx.GraphProto) -> None:
    """OpenCV's Clip leaves integers as they are."""
    for node in graph.node:
        if node.op_type == "Clip" and len(given := [name for name in node.input if name]) == 2:
            node.op_type = "Max" if node.input[1] else "Min"
            node.input[:] = given


def _unfuse_broadcasts(graph: onnx.GraphProto) -> None:
    """OpenCV fuses an Add into the Conv before it, and then fails if it adds a pooled map.

    So `a + pooled` is written as `a - (-pooled)`.
    """
    pooled: set[str] = set()
    negations = []
    for index, node in enumerate(graph.node):
        if node.op_type == "Add" and node.input[1] in pooled:
            name = f"{node.name}/Neg"
            negations.append((index, onnx.helper.make_node("Neg", [node.input[1]], [name], name)))
            node.op_type, node.input[1] = "Sub", name
        elif node.op_type in POOLS or (node.op_type == "Conv" and node.input[0] in pooled):
            pooled.update(node.output)
    for index, negation in reversed(negations):
        graph.node.insert(index, negation)

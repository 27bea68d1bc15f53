"""Putting the threshold into an exported model. It needs no torch, and leaves the graph alone."""

import json

import onnx

from yolo.config.detect import Thresholds, thresholds_by_label


def with_threshold(content: bytes, threshold: Thresholds) -> bytes:
    """By class, it names every class, so that a reader needs no default."""
    model = onnx.load_from_string(content)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if not isinstance(threshold, int | float):
        classes = json.loads(metadata["classes"])
        threshold = dict(zip(classes, thresholds_by_label(threshold, classes), strict=True))
    metadata["threshold"] = json.dumps(threshold, ensure_ascii=False)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()

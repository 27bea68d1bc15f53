"""Putting the threshold into an exported model. It needs no torch, and leaves the graph alone."""

import json

import onnx

from yolo.config.detect import Thresholds, thresholds_by_label


def with_threshold(content: bytes, threshold: Thresholds) -> bytes:
    """As a list by class index, so that other programs have one form to read."""
    model = onnx.load_from_string(content)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    classes = json.loads(metadata["classes"])
    metadata["thresholds"] = json.dumps(thresholds_by_label(threshold, classes))
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()

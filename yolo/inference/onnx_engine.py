"""Running an exported model with ONNX Runtime. Imports no torch."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from yolo.config.detect import DetectParams
from yolo.config.settings import Settings
from yolo.core.boxes import Array
from yolo.core.spec import METADATA_KEY, parse_spec
from yolo.errors import UserError

# The library reads this as it loads. The host's environment is then put back.
_WAS_SET = "ORT_DISABLE_TELEMETRY" in os.environ
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
finally:
    if not _WAS_SET:
        del os.environ["ORT_DISABLE_TELEMETRY"]


def open_session(content: bytes, threads: int, spinning: bool) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # Windows does not heed the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


class OnnxEngine:
    def __init__(self, path: Path, settings: Settings) -> None:
        if settings.device.startswith("cuda"):
            raise UserError(f"{path} runs on the CPU; for CUDA, use the .safetensors model")
        self._path, self._content, self._threads = path, path.read_bytes(), settings.workers
        self._open()
        metadata = self._session.get_modelmeta().custom_metadata_map
        if not {METADATA_KEY, "detect", "classes"} <= set(metadata):
            raise UserError(f"{path}: not a model that yolo-dvc exported, or a --raw one")
        self.spec = parse_spec(metadata[METADATA_KEY], path)
        try:
            self.params = DetectParams.model_validate_json(metadata["detect"], extra="ignore")
        except ValueError:
            raise UserError(f"{path}: its `detect` metadata is damaged") from None
        self._check_graph(metadata["classes"])
        self.device, self._weights_checked = f"CPU ({settings.workers} threads)", False

    def run(self, pixels: Array, threshold: float) -> Array:
        """The model holds no threshold, so the caller applies it."""
        table = self._session.run(None, {"images": pixels})[0]
        if (label := table[:, 7].max(initial=0)) >= len(self.spec.classes):
            raise UserError(f"{self._path}: its graph finds class {label:g}, which has no name")
        if not len(table) and not self._weights_checked:
            self._check_weights()
        return table

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled, so a copy opens its own."""
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def _open(self) -> None:
        try:
            # Threads that spin while they wait would take the cores from those that decode.
            self._session = open_session(self._content, self._threads, spinning=False)
        except Exception as error:  # its errors share no other base class
            raise UserError(f"{self._path}: not a whole ONNX model ({error})") from None

    def _check_graph(self, classes: str) -> None:
        (width, height), session = self.spec.input_size, self._session
        shape = ["height", "width"] if self.spec.keeps_shape else [height, width]
        inputs = [(one.name, one.type, one.shape[1:]) for one in session.get_inputs()]
        if inputs != [("images", "tensor(uint8)", [*shape, 3])]:
            raise UserError(
                f"{self._path}: its metadata says uint8 `images` of {shape[1]} x {shape[0]} "
                f"pixels, but its graph takes {inputs}"
            )
        if [one.shape[1:] for one in session.get_outputs()[:1]] != [[8]]:
            raise UserError(f"{self._path}: its graph does not give detections of 8 columns")
        with suppress(ValueError, RecursionError):
            if json.loads(classes) == self.spec.classes:
                return
        raise UserError(f"{self._path}: its `classes` and `{METADATA_KEY}` metadata disagree")

    def _check_weights(self) -> None:
        """NaN weights find nothing at all. Only then is it worth loading `onnx` to look."""
        import onnx

        for weight in onnx.load_from_string(self._content).graph.initializer:
            is_float = weight.data_type == onnx.TensorProto.FLOAT
            if is_float and np.isnan(np.frombuffer(weight.raw_data, "<f4")).any():
                raise UserError(f"{self._path}: {weight.name} holds NaN, so it finds nothing")
        self._weights_checked = True

"""Running an exported model with ONNX Runtime. Imports no torch."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from yolo.config.detect import DetectParams, Threshold, Thresholds
from yolo.config.settings import Settings
from yolo.core.boxes import Array
from yolo.core.spec import METADATA_KEY, parse_spec
from yolo.errors import UserError
from yolo.inference.runtime import CUDA, Session, has_cuda, open_session

CUDA_BATCH_PIXELS = 16 * 640**2  # it cannot say how much memory the GPU has
# Numbers from onnx.proto: the fields that lead to a weight, and its own.
GRAPH, INITIALIZER, DATA_TYPE, NAME, RAW_DATA = 7, 5, 2, 8, 9
FLOAT = 1


class OnnxEngine:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path, self._content, self._threads = path, path.read_bytes(), settings.workers
        kind, _, index = settings.device.partition(":")
        self._gpu = int(index or 0) if kind == "cuda" else None
        if self._gpu is not None and not has_cuda():
            raise UserError(
                f"{settings.device} is asked for, but this ONNX Runtime has no CUDA provider: "
                "`pip uninstall onnxruntime`, then `pip install onnxruntime-gpu`"
            )
        self._sessions: dict[int, Session] = {}
        session = self._session(threaded=False)
        metadata = session.get_modelmeta().custom_metadata_map
        if not {METADATA_KEY, "detect", "classes"} <= set(metadata):
            raise UserError(f"{path}: not a model that yolo-dvc exported, or a --raw one")
        self.spec = parse_spec(metadata[METADATA_KEY], path)
        try:
            self.params = DetectParams.model_validate_json(metadata["detect"], extra="ignore")
        except ValueError:
            raise UserError(f"{path}: its `detect` metadata is damaged") from None
        self._check_graph(session, metadata["classes"])
        self.threshold = self._read_threshold(metadata.get("thresholds"))
        self.device = (
            f"CPU ({self._threads} threads)" if self._gpu is None else f"CUDA ({self._gpu})"
        )
        self.batch_pixels = 0 if self._gpu is None else CUDA_BATCH_PIXELS
        self._weights_checked = False

    def run(self, pixels: Array, threshold: float, threaded: bool = True) -> Array:
        """The graph holds no threshold, so the caller applies it."""
        table = self._session(threaded).run(None, {"images": np.ascontiguousarray(pixels)})[0]
        if (label := table[:, 7].max(initial=0)) >= len(self.spec.classes):
            raise UserError(f"{self._path}: its graph finds class {label:g}, which has no name")
        if not len(table) and not self._weights_checked:
            self._check_weights()
        self._weights_checked = True
        return table

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled, so a copy opens its own."""
        return vars(self) | {"_sessions": {}}

    def _session(self, threaded: bool) -> Session:
        """Several threads may run one at once, but its own number of threads is fixed."""
        threads = self._threads if threaded and self._gpu is None else 1
        if threads not in self._sessions:
            try:
                # Threads that spin while they wait would take the cores from those that decode.
                session = open_session(self._content, threads, spinning=False, gpu=self._gpu)
            except Exception as error:  # its errors share no other base class
                fault = "not a whole ONNX model" + ("" if self._gpu is None else ", or CUDA fails")
                raise UserError(f"{self._path}: {fault} ({error})") from None
            if self._gpu is not None and CUDA not in session.get_providers():
                raise UserError("ONNX Runtime could not start CUDA: check its CUDA and cuDNN")
            self._sessions[threads] = session
        return self._sessions[threads]

    def _read_threshold(self, text: str | None) -> Thresholds | None:
        """Files from before 0.6.0 have none."""
        if text is None:
            return None
        try:
            by_class = dict(zip(self.spec.classes, values := json.loads(text), strict=True))
            return Threshold(threshold=by_class if len(set(values)) > 1 else values[0]).threshold
        except (ValueError, TypeError, LookupError, RecursionError):
            raise UserError(f"{self._path}: its `thresholds` metadata is damaged") from None

    def _check_graph(self, session: Session, classes: str) -> None:
        width, height = self.spec.input_size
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
        """NaN weights find nothing at all, so only an empty first result calls for this."""
        for weight in _fields(_fields(self._content)[GRAPH][0])[INITIALIZER]:
            fields = _fields(weight)
            values = b"".join(fields[RAW_DATA]) if fields[DATA_TYPE] == [FLOAT] else b""
            if np.isnan(np.frombuffer(values, "<f4")).any():
                name = fields[NAME][0].decode()
                raise UserError(f"{self._path}: {name} holds NaN, so it finds nothing")


def _fields(message: bytes) -> dict[int, list[Any]]:
    """By number. The `onnx` package has their names, but takes most of a second to import."""
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields

"""Running an exported model with ONNX Runtime. Imports no torch."""

import os
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads

import onnxruntime

from yolo.config.settings import Settings
from yolo.core.boxes import Array
from yolo.core.spec import METADATA_KEY, parse_spec
from yolo.errors import UserError
from yolo.params import DetectParams


def open_session(path: Path, threads: int, spinning: bool) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # Windows does not heed the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
    content = path.read_bytes()
    try:
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base class
        raise UserError(f"{path}: not a whole ONNX model ({error})") from None


class OnnxEngine:
    def __init__(self, path: Path, settings: Settings) -> None:
        if settings.device.startswith("cuda"):
            raise UserError(f"{path} runs on the CPU; for CUDA, use the .safetensors model")
        # Threads that spin while they wait would take the cores from those that decode pictures.
        self._session = open_session(path, settings.workers, spinning=False)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if not {METADATA_KEY, "detect"} <= set(metadata):
            raise UserError(f"{path}: not a model that yolo-dvc exported, or a --raw one")
        self.spec = parse_spec(metadata[METADATA_KEY], path)
        self.params = DetectParams.model_validate_json(metadata["detect"], extra="ignore")
        self.device = f"CPU ({settings.workers} threads)"

    def run(self, pixels: Array, threshold: float) -> Array:
        """The model holds no threshold, so the caller applies it."""
        return self._session.run(None, {"images": pixels})[0]

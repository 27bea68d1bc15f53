"""ONNX Runtime, loaded with its telemetry off."""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

# The library reads this as it loads. The host's environment is then put back.
_WAS_SET = "ORT_DISABLE_TELEMETRY" in os.environ
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
finally:
    if not _WAS_SET:
        del os.environ["ORT_DISABLE_TELEMETRY"]

CUDA = "CUDAExecutionProvider"

Session = Any  # an InferenceSession, which has no types


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def open_session(content: bytes, threads: int, spinning: bool, gpu: int | None = None) -> Session:
    onnxruntime.disable_telemetry_events()  # Windows does not heed the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
    # TF32 has too few digits to agree with the CPU, and a search for kernels repeats at each size.
    cuda = CUDA, {"device_id": gpu, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
    providers = [*([] if gpu is None else [cuda]), "CPUExecutionProvider"]
    return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)


def quantization() -> ModuleType:
    """Its tools for that, which are slow to load."""
    return import_module("onnxruntime.quantization")

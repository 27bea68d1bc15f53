"""From a model file and pictures to detections."""

from importlib import import_module


def __getattr__(name: str) -> object:
    """So that `import yolo` is enough for `yolo.inference.predictor`."""
    if name != "predictor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")

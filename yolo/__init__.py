"""Cut classes out of a detection dataset, train a YOLO detector on them and score it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolo.inference.detector import Detector, Prediction
    from yolo.inference.postprocess import postprocess
    from yolo.models.file import load_model

__all__ = ["Detector", "Prediction", "load_model", "postprocess"]
__version__ = "0.8.0"

_MODULES = {"load_model": "yolo.models.file", "postprocess": "yolo.inference.postprocess"}
_SUBMODULES = "errors", "inference", "params"


def __getattr__(name: str) -> object:
    """Imported on first use, since most of the package needs none of what they import."""
    if name in _SUBMODULES:
        return import_module(f"yolo.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "yolo.inference.detector")), name)

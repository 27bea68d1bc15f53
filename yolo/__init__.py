"""Cut classes out of a detection dataset, train a YOLO detector on them and score it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yolo.inference.detector import Detector, Prediction

__all__ = ["Detector", "Prediction"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """Imported on first use, since most of the package needs none of what they import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from yolo.inference import detector

    return getattr(detector, name)

"""The `detect` section of params.yaml, and the defaults of everything that predicts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import PositiveInt, TypeAdapter, field_validator

from yolo.config.fields import MAX_SCALE, Flag, Fraction, Name
from yolo.config.schema import Schema
from yolo.errors import UserError, listing

DEFAULT_THRESHOLD, DEFAULT_NMS_IOU = 0.25, 0.4

Scale = float | Literal["auto", "fit"]
Thresholds = float | Mapping[str, float]  # one for all classes, or by class name


class DetectParams(Schema):
    nms_iou: Fraction = DEFAULT_NMS_IOU
    box_voting: Flag = True
    max_detections: PositiveInt | Literal["auto"] = "auto"
    mirror: Flag = False  # flip test-time augmentation
    clip: Flag = True

    @field_validator("max_detections", mode="before")
    @classmethod
    def _count_or_auto(cls, value: object) -> object:
        if value != "auto" and not (str(value).isdecimal() and int(str(value)) > 0):
            raise ValueError("should be auto, or a whole number from 1")
        return value


class Threshold(Schema):
    threshold: Fraction | dict[Name, Fraction] = DEFAULT_THRESHOLD

    @field_validator("threshold", mode="plain")
    @classmethod
    def _one_or_by_class(cls, value: Any) -> object:
        """A union's own error would list both forms."""
        form = dict[Name, Fraction] if isinstance(value, Mapping) else Fraction
        return TypeAdapter(form).validate_python(value)


class Zoom(Schema):
    scale: Scale

    @field_validator("scale", mode="before")
    @classmethod
    def _word_or_factor(cls, value: Any) -> object:
        with suppress(ValueError, TypeError):
            if value in ("auto", "fit") or 0 < float(value) <= MAX_SCALE:
                return value
        raise ValueError(f"should be auto, fit, or a factor over 0 and up to {MAX_SCALE}")


def thresholds_by_label(threshold: Thresholds, classes: Sequence[str]) -> list[float]:
    """A class that is not named has the default."""
    if not isinstance(threshold, Mapping):
        return [threshold] * len(classes)
    require_classes("threshold", threshold, classes)
    return [threshold.get(name, DEFAULT_THRESHOLD) for name in classes]


def require_classes(setting: str, names: Iterable[str], classes: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in classes]:
        raise UserError(
            f"{setting}: the model has no class {listing(unknown)}. It has {listing(classes, 100)}"
        )


def describe_threshold(threshold: Thresholds) -> str:
    """As params.yaml takes it, for plain names."""
    if not isinstance(threshold, Mapping):
        return f"{threshold:g}"
    return f"{{{listing((f'{name}: {value:g}' for name, value in threshold.items()), 12)}}}"

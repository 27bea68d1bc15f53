"""The `detect` section of params.yaml, and the defaults of everything that predicts."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import PositiveInt, field_validator

from yolo.config.fields import MAX_SCALE, Flag, Fraction
from yolo.config.schema import Schema

DEFAULT_THRESHOLD, DEFAULT_NMS_IOU = 0.25, 0.4

Scale = float | Literal["auto", "fit"]


class DetectParams(Schema):
    nms_iou: Fraction = DEFAULT_NMS_IOU
    box_voting: Flag = True
    max_detections: PositiveInt | Literal["auto"] = "auto"
    mirror: Flag = True  # flip test-time augmentation
    clip: Flag = True

    @field_validator("max_detections", mode="before")
    @classmethod
    def _count_or_auto(cls, value: object) -> object:
        if value != "auto" and not (str(value).isdecimal() and int(str(value)) > 0):
            raise ValueError("should be auto, or a whole number from 1")
        return value


class Threshold(Schema):
    threshold: Fraction = DEFAULT_THRESHOLD


class Zoom(Schema):
    scale: Scale

    @field_validator("scale", mode="before")
    @classmethod
    def _word_or_factor(cls, value: Any) -> object:
        with suppress(ValueError, TypeError):
            if value in ("auto", "fit") or 0 < float(value) <= MAX_SCALE:
                return value
        raise ValueError(f"should be auto, fit, or a factor over 0 and up to {MAX_SCALE}")

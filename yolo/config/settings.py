"""Environment settings: how the work is done, not what it means."""

import os
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import Field, NonNegativeFloat, PositiveInt

from yolo.config.schema import Schema, validate


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Placement(Schema):
    device: Device


class Settings(Schema):
    device: Device = Field("auto", alias="YOLO_DEVICE")
    precision: Precision = Field("auto", alias="YOLO_PRECISION")
    workers: PositiveInt = Field(default_factory=_usable_cores, alias="YOLO_WORKERS")
    cache: Path = Field(user_cache_path("yolo-dvc"), alias="YOLO_CACHE")
    image_memory_gb: NonNegativeFloat | None = Field(None, alias="YOLO_IMAGE_MEMORY_GB")
    deterministic: bool = Field(True, alias="YOLO_DETERMINISTIC")
    checkpoint_seconds: NonNegativeFloat = Field(10, alias="YOLO_CHECKPOINT_SECONDS")
    processes: PositiveInt = Field(1, alias="YOLO_PROCESSES")
    torchrun: str = Field("", alias="YOLO_TORCHRUN")


def load_settings() -> Settings:
    names = [str(field.alias) for field in Settings.model_fields.values()]
    given = {name: os.environ[name] for name in names if os.environ.get(name)}
    return validate(Settings, given, "environment")

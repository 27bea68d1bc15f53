"""The `plot` section of params.yaml."""

from pydantic import Field

from yolo.config.schema import Schema


class PlotParams(Schema):
    examples: int = Field(default=3, ge=1, le=12)

"""The `model` section for `name: skipnet`."""

from pydantic import field_validator

from yolo.config.model import Anchors, ModelParams

STRIDE = 16


class SkipNetParams(ModelParams):
    name: str = "skipnet"

    @field_validator("grid_size")
    @classmethod
    def _one_grid(cls, cells: list[int]) -> list[int]:
        if len(cells) > 1:
            raise ValueError(f"skipnet takes one grid, not {cells}")
        return cells

    @field_validator("anchors")
    @classmethod
    def _ratios_only(cls, anchors: Anchors) -> Anchors:
        if not isinstance(anchors[0], int | float):
            raise ValueError("skipnet takes ratios only, such as [3, 1, 1/3]")
        return anchors

    def check_image_size(self, image_size: int) -> None:
        super().check_image_size(image_size)
        if image_size % STRIDE:
            raise ValueError(f"data.image_size: skipnet needs a multiple of {STRIDE}")

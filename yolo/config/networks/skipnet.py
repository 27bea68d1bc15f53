"""The `model` section for `name: skipnet`."""

from pydantic import field_validator

from yolo.config.model import Anchors, ModelParams

STRIDE = 16


class SkipNetParams(ModelParams):
    name: str = "skipnet"

    # Its author's. With the default network's, it barely learns.
    recipe = {
        "epochs": 33,
        "batch_size": 8,
        "optimizer": "adam",
        "learning_rate": 0.0001,
        "weight_decay": 0.0,
        "schedule": "constant",
        "ema": 0.0,
        "augment": {"flip": 0.0, "scale": 0.0, "shift": 0.0, "color": 0.0},
    }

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

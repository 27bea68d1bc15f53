"""The `model` section for `name: yolo`."""

from yolo.config.fields import Name
from yolo.config.model import ModelParams


class YoloParams(ModelParams):
    name: str = "yolo"
    backbone: Name = "mobilenetv4_conv_small.e2400_r224_in1k"

    keeps_shape = True

    def unused(self) -> dict[str, str]:
        return {}

    def check_image_size(self, image_size: int) -> None:
        super().check_image_size(image_size)
        grids = len(self.grid_size)
        if isinstance(self.anchors[0], tuple) and len(self.anchors) < grids:
            raise ValueError(f"model.anchors: {grids} grids need at least as many pairs")

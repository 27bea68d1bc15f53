"""The `model` section for `name: darknet`."""

from yolo.config.fields import OptionalName
from yolo.config.model import ModelParams


class DarknetParams(ModelParams):
    name: str = "darknet"
    cfg: OptionalName = ""
    weights: OptionalName = ""
    names: OptionalName = ""

    overridden = dict.fromkeys(["grid_size", "anchors", "backbone"], "taken from model.cfg")

    @property
    def starts_from_file(self) -> bool:
        return super().starts_from_file or bool(self.weights)

    def check_image_size(self, image_size: int) -> None:
        """The cfg's layers decide, once it is read."""

"""What a model file says about its network. Readable without torch."""

import json
from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt
from safetensors import SafetensorError, safe_open

from yolo.config.schema import Schema, validate
from yolo.core.anchors import Grid
from yolo.errors import UserError
from yolo.params import ModelParams

FORMAT_VERSION = 4
METADATA_KEY = "yolo-dvc"  # one key, because safetensors orders several at random
MAX_WEIGHTS = 500_000_000  # an ONNX file ends at 2 GB

_FOR_DARKNET = dict.fromkeys(["cfg", "weights", "names"], "not used")
# For each network, the keys of `model` that it does not follow.
UNUSED = {
    "yolo": _FOR_DARKNET,
    "skipnet": {"backbone": "not used", **_FOR_DARKNET},
    "darknet": dict.fromkeys(["grid_size", "anchors", "backbone"], "taken from model.cfg"),
}
AS_WRITTEN = {"grid_size": "32", "anchors": "[5, 3, 1, 1/3, 1/5]"}  # defaults, as in params.yaml
AS_WRITTEN |= dict.fromkeys(_FOR_DARKNET, '""')


class Preprocessing(Schema):
    """RGB is stretched to the square, divided by 255, then normalised."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class ModelSpec(Schema):
    format_version: int = FORMAT_VERSION
    classes: list[str] = Field(min_length=1)
    image_size: PositiveInt
    preprocessing: Preprocessing
    params: ModelParams
    grids: list[Grid] = Field(min_length=1)
    backbone_sha256: str | None = None  # of the file that the backbone started from
    # Format 1 lacks these, and means their defaults.
    refines_edges: bool = False
    symmetric: bool = False  # trained on mirror images too
    unreported: list[str] = []  # classes that it tells from `classes`, but does not report
    # Formats 1 and 2 lack this.
    cfg: str = ""  # a Darknet model's layers
    # Formats 1 to 3 lack this.
    max_objects: NonNegativeInt = 0  # in one training image; the limits on boxes follow it

    @property
    def max_detections(self) -> int:
        """For each image, with room for one that is more crowded than any in training."""
        return max(300, 3 * self.max_objects)

    @property
    def known_classes(self) -> list[str]:
        return self.classes + self.unreported

    @property
    def is_pretrained(self) -> bool:
        return self.backbone_sha256 is not None

    @property
    def unused_params(self) -> dict[str, str]:
        """Keys of `model`, and what to show in place of their values."""
        unused = UNUSED[self.params.name]
        about_imagenet = isinstance(self.params.pretrained, bool) and "backbone" in unused
        return unused | ({"pretrained": "not used"} if about_imagenet else {})


def refuse_unused(params: ModelParams) -> None:
    """A param that cannot take effect must be at its default."""
    defaults = ModelParams()
    faults = [
        f"model.{key}: with model.name {params.name} it is {reason}; "
        f"delete the key or put it back to {AS_WRITTEN.get(key, getattr(defaults, key))}"
        for key, reason in UNUSED[params.name].items()
        if getattr(params, key) != getattr(defaults, key)
    ]
    if faults:
        raise UserError(". ".join(faults))


def read_spec(path: Path) -> ModelSpec | None:
    """None for a safetensors file that is not one of our models."""
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except SafetensorError as error:
        raise UserError(
            f"{path}: not a whole safetensors file ({error}). Pickles (.pt, .pth) are never opened"
        ) from None
    return None if text is None else parse_spec(text, path)


def parse_spec(text: str, origin: Path) -> ModelSpec:
    try:
        content = json.loads(text)
        version = content["format_version"]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{origin}: its {METADATA_KEY} metadata is damaged") from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(f"{origin}: model format {version} needs a newer yolo-dvc")
    return validate(ModelSpec, content, origin)


def require_spec(path: Path) -> ModelSpec:
    if spec := read_spec(path):
        return spec
    raise UserError(f"{path}: not a yolo-dvc model")

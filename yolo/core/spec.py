"""What a model file says about its network, checked against limits. Readable without torch."""

import json
import math
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator
from safetensors import SafetensorError, safe_open

from yolo.config.fields import MAX_IMAGE_SIZE, MAX_SCALE
from yolo.config.networks.choice import AnyModelParams
from yolo.config.schema import Schema, validate
from yolo.core.anchors import Grid
from yolo.core.boxes import Size
from yolo.core.placement import round_up
from yolo.core.scaling import SAME_SIZE, Scaling
from yolo.errors import UserError
from yolo.utils.text import check_size

FORMAT_VERSION = 8
METADATA_KEY = "yolo-dvc"  # one key, because safetensors orders several at random
MAX_WEIGHTS = 500_000_000  # an ONNX file ends at 2 GB
MAX_SPEC_BYTES = 4 * 2**20
MAX_CLASSES, MAX_GRIDS = 100_000, 64
MAX_SLOTS = 2**23
MAX_VALUES = 2**30  # of one image, in the output or in any feature map
MAX_TILE_SIDE = 2048  # about 1 GB of feature maps
MAX_ATTENTION_SIDE = 1024  # 4,096 tokens, whose attention takes 400 MB
MAX_TILE_VALUES = 2**26  # in the output
MANY_OBJECTS = 1000  # in a tile; more make box voting slow
OBJECTS_PER_TILE = 4  # of the largest, along a side, so that an overlap of one costs little

Mean = Annotated[float, Field(ge=-1000, le=1000)]
Side = Annotated[int, Field(ge=1, le=MAX_SCALE * MAX_IMAGE_SIZE)]
Std = Annotated[float, Field(ge=0.001, le=1000)]


class Preprocessing(Schema):
    """RGB is divided by 255, then normalised."""

    mean: tuple[Mean, Mean, Mean]
    std: tuple[Std, Std, Std]


class ModelSpec(Schema):
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    classes: list[str] = Field(min_length=1, max_length=MAX_CLASSES)
    image_size: int = Field(ge=1, le=MAX_IMAGE_SIZE)
    preprocessing: Preprocessing
    params: AnyModelParams
    grids: list[Grid] = Field(min_length=1, max_length=MAX_GRIDS)
    backbone_sha256: str | None = None  # of the file that the backbone started from
    # Format 1 lacks these, and means their defaults.
    refines_edges: bool = False
    symmetric: bool = False  # trained with horizontal flips
    # Classes that it tells from `classes`, but does not report.
    unreported: list[str] = Field(default=[], max_length=MAX_CLASSES)
    # Formats 1 and 2 lack this.
    cfg: str = ""  # a Darknet model's layers
    # Formats 1 to 3 lack these.
    max_objects: int = Field(default=0, ge=0, le=MAX_SLOTS)  # in a training image; limits follow it
    flip_consistency: bool = False  # flip test-time augmentation weights scores by the views' IoU
    # Formats 1 to 4 lack these, and stretch a picture straight to the square of `image_size`.
    scaling: Scaling | None = None  # as its training pictures were extracted
    window: tuple[Side, Side] | None = None  # the width and height of its input in training
    keeps_shape: bool = False  # it takes any size; or else every picture is stretched to `window`
    global_context: bool = True  # it uses the whole input's mean, which a crop would not show
    # Formats 1 to 5 lack these.
    edge_consistency: bool = False  # scores are weighted by a box's IoU before and after refinement
    merged_from: dict[str, list[str]] = {}  # the dataset's names for a class, by `data.merge`
    has_attention: bool = False  # it then takes far more memory for each pixel
    # Formats 1 to 6 lack this.
    edge_quality: bool = False  # the edge map scores each refined box too
    # Formats 1 to 7 lack this.
    half_scale: bool = False  # it also runs on the halved input, for objects larger than `window`

    @property
    def known_classes(self) -> list[str]:
        return self.classes + self.unreported

    @property
    def is_pretrained(self) -> bool:
        return self.backbone_sha256 is not None

    @property
    def input_size(self) -> Size:
        return self.window or (self.image_size, self.image_size)

    @property
    def stride(self) -> int:
        """A network that keeps shapes pads its input to a multiple of this."""
        return math.lcm(32, *(grid.cell for grid in self.grids))

    @property
    def largest_object(self) -> int:
        """The longest side that it has learnt to find."""
        return max(self.input_size) * (2 if self.half_scale else 1)

    @property
    def tile_side(self) -> int:
        """A picture with more pixels than this square is cut into tiles."""
        window = max(self.input_size)
        slots_a_pixel = sum(len(grid.anchors) / grid.cell**2 for grid in self.grids)
        affordable = math.sqrt(MAX_TILE_VALUES / slots_a_pixel / (5 + len(self.known_classes)))
        wanted = max(OBJECTS_PER_TILE * self.largest_object, SAME_SIZE * self.image_size)
        most = MAX_ATTENTION_SIDE if self.has_attention else MAX_TILE_SIDE
        return round_up(int(max(2 * window, min(wanted, affordable, most))), self.stride)

    @property
    def expected_objects(self) -> int:
        """At most, in one input. A tile shows more of a scene than a training picture, or less."""
        if not (self.keeps_shape and self.scaling and self.scaling.largest_scene):
            return self.max_objects
        largest = max(self.scaling.extracted_size((self.scaling.largest_scene, 1)))
        more = max(1, (self.tile_side / self.image_size) ** 2 / 2)
        less = (2 * self.tile_side / largest) ** 2  # of a huge picture, with room for a cluster
        return int(min(more * self.max_objects, max(MANY_OBJECTS, less * self.max_objects)))

    @property
    def max_detections(self) -> int:
        """For each input, with room for one that is more crowded than any in training."""
        return max(300, 3 * self.expected_objects)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        width, height = self.input_size
        self.params.check_image_size(self.image_size)
        for grid in self.grids:
            if width % grid.cell or height % grid.cell:
                raise ValueError(f"grids: a cell of {grid.cell} does not divide {width} x {height}")
        can_pad = self.params.keeps_shape and self.stride <= self.image_size
        if self.keeps_shape and not (self.scaling and can_pad):
            raise ValueError("keeps_shape: needs `scaling`, and a network that takes any size")
        if self.half_scale and not self.keeps_shape:
            raise ValueError("half_scale: needs `keeps_shape`")
        cells = [grid.cell for grid in self.grids]
        if "grid_size" not in self.params.overridden and cells != self.params.grid_size:
            raise ValueError(f"grids: cells of {cells} are not those of params.grid_size")
        slots = sum(width * height // grid.cell**2 * len(grid.anchors) for grid in self.grids)
        if slots > MAX_SLOTS or slots * (5 + len(self.known_classes)) > MAX_VALUES:
            raise ValueError(
                f"{slots:,} boxes an image, of {len(self.known_classes):,} classes, are over the "
                f"limit of {MAX_SLOTS:,} boxes or {MAX_VALUES:,} values"
            )
        return self


def new_spec(**fields: object) -> ModelSpec:
    return validate(ModelSpec, fields, "the model")


def read_spec(path: Path) -> ModelSpec | None:
    """None for a safetensors file that is not one of our models."""
    require_file(path)
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except SafetensorError as error:
        raise UserError(
            f"{path}: not a whole safetensors file ({error}). Pickles (.pt, .pth) are never opened"
        ) from None
    return None if text is None else parse_spec(text, path)


def parse_spec(text: str, origin: Path) -> ModelSpec:
    check_size(f"{origin}: its description", len(text), MAX_SPEC_BYTES)
    try:
        content = json.loads(text)
        version = content["format_version"]
        is_newer = version > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError(f"{origin}: its {METADATA_KEY} metadata is damaged") from None
    if is_newer:
        raise UserError(f"{origin}: model format {version} needs a newer yolo-dvc")
    return validate(ModelSpec, content, origin)


def require_spec(path: Path) -> ModelSpec:
    if spec := read_spec(path):
        return spec
    raise UserError(f"{path}: not a yolo-dvc model")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path}: no such model file")

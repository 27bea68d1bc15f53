"""The layers that a .cfg describes, checked against each other. Defaults are Darknet's."""

from dataclasses import dataclass
from pathlib import Path

from yolo.config.fields import MAX_IMAGE_SIZE
from yolo.config.model import MAX_ANCHORS
from yolo.core.anchors import Grid
from yolo.core.boxes import Size
from yolo.core.spec import MAX_VALUES, MAX_WEIGHTS
from yolo.errors import UserError, listing
from yolo.models.darknet.sections import Section, read_sections
from yolo.utils.text import read_text

ACTIVATIONS = ("leaky", "linear", "relu", "logistic", "mish", "swish")
MAX_CFG_BYTES = 2**20
MAX_LAYERS, MAX_POOL_SIZE = 4096, 128
IMAGE = -1  # as a layer's input


@dataclass(frozen=True)
class Layer:
    section: Section
    inputs: list[int]  # earlier layers
    channels: int

    def side(self, given: int) -> int:
        """Of its output map."""
        return given


@dataclass(frozen=True)
class Window(Layer):
    size: int
    stride: int
    padding: int  # of both ends together

    def side(self, given: int) -> int:
        return (given + self.padding - self.size) // self.stride + 1


@dataclass(frozen=True)
class MaxPool(Window):
    pass


@dataclass(frozen=True)
class Convolution(Window):
    in_channels: int
    groups: int
    normalised: bool
    activation: str

    @property
    def floats(self) -> int:
        kernel = self.in_channels // self.groups * self.size**2
        return self.channels * (kernel + (4 if self.normalised else 1))


@dataclass(frozen=True)
class Upsample(Layer):
    stride: int

    def side(self, given: int) -> int:
        return given * self.stride


@dataclass(frozen=True)
class Route(Layer):
    groups: int
    group_id: int


@dataclass(frozen=True)
class Shortcut(Layer):
    activation: str


@dataclass(frozen=True)
class Dropout(Layer):
    probability: float


@dataclass(frozen=True)
class Yolo(Layer):
    anchors: list[tuple[float, float]]
    class_count: int
    scale: float


class Cfg:
    def __init__(self, text: str, origin: str) -> None:
        self.origin, sections = origin, read_sections(text, origin)
        if not sections or sections[0].name not in ("net", "network"):
            raise UserError(f"{origin}: not a Darknet cfg, which starts with [net]")
        if len(sections) > MAX_LAYERS:
            raise UserError(f"{origin}: {len(sections):,} layers, over the limit of {MAX_LAYERS:,}")
        self.size = _input_size(sections[0])
        self.layers: list[Layer] = []
        for section in sections[1:]:
            self.layers.append(self._layer(section))
            section.refuse_the_rest()
        self.text = "".join(map(str, sections))
        self.convolutions = {n: c for n, c in enumerate(self.layers) if isinstance(c, Convolution)}
        self.heads = {n: head for n, head in enumerate(self.layers) if isinstance(head, Yolo)}
        self.floats = sum(layer.floats for layer in self.convolutions.values())
        if self.floats > MAX_WEIGHTS:
            raise UserError(f"{origin}: {self.floats:,} weights, over the limit of {MAX_WEIGHTS:,}")
        if not self.heads:
            raise UserError(f"{origin}: no [yolo] layer, so it is not a detector")
        self.class_count = next(iter(self.heads.values())).class_count
        self._check_heads()

    def size_at(self, long_side: int) -> Size:
        """Its own shape, as near as a multiple of 32 comes."""
        own = max(self.size)
        if long_side == own:
            return self.size
        width, height = (
            long_side if side == own else max(1, round(side * long_side / own / 32)) * 32
            for side in self.size
        )
        return width, height

    def sides(self, image_size: int) -> list[int]:
        """Of each layer's map, along one axis."""
        sides: list[int] = []
        for layer in self.layers:
            given = {image_size if index == IMAGE else sides[index] for index in layer.inputs}
            sides.append(layer.side(min(given)))
            if len(given) > 1:
                fault = f"would join maps with sides {listing(sorted(given))}"
            elif not 0 < sides[-1] <= 2 * image_size:
                fault = f"would give a map with side {sides[-1]}"
            elif (values := sides[-1] ** 2 * layer.channels) > MAX_VALUES:
                fault = f"would give a map of {values:,} values, over the limit of {MAX_VALUES:,}"
            elif isinstance(layer, Yolo) and image_size % sides[-1]:
                fault = f"would have {sides[-1]} cells a side, which do not divide the image"
            else:
                continue
            advice = ". Try a multiple of 32" if image_size % 32 else ""
            raise layer.section.error(f"{fault}, at an image size of {image_size}{advice}")
        return sides

    def grids(self, size: Size) -> list[Grid]:
        """Anchors are in pixels at any size, as they are when Darknet's `width` changes."""
        widths, heights = map(self.sides, size)
        for index, head in self.heads.items():
            if size[0] // widths[index] != size[1] // heights[index]:
                raise head.section.error("would have oblong cells at {} x {}".format(*size))
        return [Grid(cell=size[0] // widths[n], anchors=h.anchors) for n, h in self.heads.items()]

    def sources(self, index: int) -> set[int]:
        """The layers whose output reaches this one."""
        found = set(self.layers[index].inputs)
        for earlier in reversed(range(index)):
            if earlier in found:
                found.update(self.layers[earlier].inputs)
        return found

    def _layer(self, section: Section) -> Layer:
        last = [len(self.layers) - 1]
        channels = self.layers[-1].channels if self.layers else 3
        match section.name:
            case "convolutional" | "conv":
                return _convolution(section, last, channels)
            case "maxpool" | "max":
                stride = section.integer("stride", 1)
                size = section.integer("size", stride)
                if size > MAX_POOL_SIZE:
                    raise section.error(f"is over the limit of {MAX_POOL_SIZE}", "size")
                padding = section.integer("padding", size - 1, minimum=0)
                if padding > 2 * (size - 1):
                    raise section.error("leaves windows with no pixel", "padding")
                return MaxPool(section, last, channels, size, stride, padding)
            case "upsample":
                return Upsample(section, last, channels, section.integer("stride", 2))
            case "dropout":
                if not 0 <= (probability := section.number("probability", 0.2)) < 1:
                    raise section.error("should be from 0 to under 1", "probability")
                return Dropout(section, last, channels, probability)
            case "route":
                return self._route(section)
            case "shortcut":
                other, *more = self._earlier(section, "from")
                if more or self.layers[other].channels != channels:
                    raise section.error(f"should name one layer of {channels} channels", "from")
                return Shortcut(section, [*last, other], channels, _activation(section, "linear"))
            case "yolo":
                return _yolo(section, last, channels)
        raise section.error("is not a supported layer")

    def _route(self, section: Section) -> Route:
        inputs, groups = self._earlier(section, "layers"), section.integer("groups", 1)
        widths = [self.layers[index].channels for index in inputs]
        if any(width % groups for width in widths):
            raise section.error(f"does not divide {listing(widths)} channels", "groups")
        if (group_id := section.integer("group_id", 0, minimum=0)) >= groups:
            raise section.error(f"should be under groups={groups}", "group_id")
        return Route(section, inputs, sum(widths) // groups, groups, group_id)

    def _earlier(self, section: Section, key: str) -> list[int]:
        here = len(self.layers)
        indices = [index + here if index < 0 else index for index in section.integers(key)]
        if not all(0 <= index < here for index in indices):
            raise section.error(f"should name earlier layers; this is layer {here}", key)
        return indices

    def _check_heads(self) -> None:
        """Other classes need another last convolution, so nothing else may depend on that."""
        for index, head in self.heads.items():
            last = self.convolutions.get(index - 1)
            if not last or last.normalised or last.groups > 1 or last.activation != "linear":
                raise head.section.error(
                    "should follow a linear [convolutional] without batch_normalize or groups"
                )
            if head.class_count != self.class_count:
                raise head.section.error(f"differs from the first's {self.class_count}", "classes")
            if last.channels != (wanted := len(head.anchors) * (5 + head.class_count)):
                sum_ = f"{len(head.anchors)} anchors x (5 + {head.class_count} classes)"
                raise last.section.error(f"should have {sum_} = {wanted} filters", "filters")
            for layer in self.layers[index + 1 :]:
                if {index - 1, index} & set(layer.inputs):
                    line = head.section.line
                    raise layer.section.error(f"cannot build on the [yolo] of line {line}")


def read_cfg(path: Path) -> Cfg:
    return Cfg(read_text(path, MAX_CFG_BYTES), str(path))


def _input_size(net: Section) -> Size:
    """The rest of [net] is about Darknet's own training."""
    size = {key: net.integer(key) for key in ("width", "height")}
    for key, side in size.items():
        if side > MAX_IMAGE_SIZE:
            raise net.error(f"is over the limit of {MAX_IMAGE_SIZE}", key)
    if net.integer("channels", 3) != 3:
        raise net.error("is not supported: the input is RGB", "channels")
    if net.integer("letter_box", 0, minimum=0):
        raise net.error("is not supported: pictures are stretched", "letter_box")
    return size["width"], size["height"]


def _activation(section: Section, default: str) -> str:
    if (name := section.text("activation", default)) not in ACTIVATIONS:
        raise section.error(f"is not supported; these are: {listing(ACTIVATIONS)}", "activation")
    return name


def _convolution(section: Section, inputs: list[int], in_channels: int) -> Convolution:
    filters, size, stride, groups = (
        section.integer(key, 1) for key in ("filters", "size", "stride", "groups")
    )
    if in_channels % groups or filters % groups:
        raise section.error(f"does not divide {in_channels} inputs and {filters} filters", "groups")
    pad, padding, normalised = (
        section.integer(key, 0, minimum=0) for key in ("pad", "padding", "batch_normalize")
    )
    window = size, stride, 2 * (size // 2 if pad else padding)
    activation = _activation(section, "logistic")
    return Convolution(
        section, inputs, filters, *window, in_channels, groups, bool(normalised), activation
    )


def _yolo(section: Section, inputs: list[int], channels: int) -> Yolo:
    sides, count = section.numbers("anchors"), section.integer("num", 1)
    mask = section.integers("mask", ",".join(map(str, range(count))))
    if len(mask) > MAX_ANCHORS:
        raise section.error(f"is over the limit of {MAX_ANCHORS:,} anchors", "mask")
    if len(sides) % 2 or min(sides) <= 0:
        raise section.error("should be pairs of a positive width and height", "anchors")
    if not all(0 <= index < min(count, len(sides) // 2) for index in mask):
        raise section.error(f"is outside its {len(sides) // 2} anchors and num={count}", "mask")
    if (scale := section.number("scale_x_y", 1)) <= 0:
        raise section.error("should be positive", "scale_x_y")
    anchors = [(sides[2 * index], sides[2 * index + 1]) for index in mask]
    return Yolo(section, inputs, channels, anchors, section.integer("classes", 20), scale)

"""A Darknet cfg as a torch network."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.core.boxes import Array, Truth
from yolo.core.reach import describe_misses, out_of_reach
from yolo.core.spec import ModelSpec, Preprocessing
from yolo.errors import UserError
from yolo.models.batch import Outputs, Targets
from yolo.models.darknet import cfg
from yolo.models.fusion import fold
from yolo.models.loss import detection_loss
from yolo.models.network import INITIAL_OBJECTNESS, Network, dropout, split_rows
from yolo.models.slots import Slots
from yolo.params import ModelParams

EPSILON = 1e-6  # of BatchNorm, as in OpenCV's reader
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "leaky": partial(F.leaky_relu_, negative_slope=0.1),
    "linear": lambda features: features,
    "relu": F.relu_,
    "logistic": torch.sigmoid,
    "mish": F.mish,
    "swish": F.silu,
}


class Convolution(nn.Module):
    def __init__(self, layer: cfg.Convolution) -> None:
        super().__init__()
        shape = layer.in_channels, layer.channels, layer.size, layer.stride, layer.padding // 2
        self.conv = nn.Conv2d(*shape, groups=layer.groups, bias=not layer.normalised)
        self.norm = nn.BatchNorm2d(layer.channels, EPSILON) if layer.normalised else None
        self.activation = ACTIVATIONS[layer.activation]

    def forward(self, features: Tensor) -> Tensor:
        features = self.conv(features)
        return self.activation(self.norm(features) if self.norm else features)

    def stored(self) -> list[Tensor | None]:
        """In the order of a .weights file."""
        if norm := self.norm:
            return [norm.bias, norm.weight, norm.running_mean, norm.running_var, self.conv.weight]
        return [self.conv.bias, self.conv.weight]


class Head(nn.Module):
    """The convolution before a [yolo] layer, with a row for each of the model's own classes."""

    def __init__(self, layer: cfg.Convolution, yolo: cfg.Yolo, class_count: int) -> None:
        super().__init__()
        self.scale, self.anchor_count = yolo.scale, len(yolo.core.anchors)
        self.row_length, window = 5 + class_count, (layer.size, layer.stride, layer.padding // 2)
        self.output = nn.Conv2d(layer.in_channels, self.anchor_count * self.row_length, *window)
        with torch.no_grad():
            assert self.output.bias is not None
            self.output.weight.normal_(std=0.01)
            biases = self.output.bias.zero_().view(-1, self.row_length)
            biases[:, 4], biases[:, 5:] = INITIAL_OBJECTNESS, -math.log(class_count)

    def forward(self, features: Tensor) -> Tensor:
        """Rows by row, column and anchor, their centres as shifts from the middle of the cell."""
        with torch.autocast(features.device.type, enabled=False):
            maps = self.output(features.float())
        slot_count = int(maps.shape[-1]) ** 2 * self.anchor_count
        rows = maps.permute(0, 2, 3, 1).reshape(-1, slot_count, self.row_length)
        return torch.cat([(rows[..., :2].sigmoid() - 0.5) * self.scale, rows[..., 2:]], dim=-1)

    def stored(self) -> list[Tensor | None]:
        return [self.output.bias, self.output.weight]


class Darknet(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.cfg = cfg.Cfg(spec.cfg, f"the model's copy of {spec.params.cfg}")
        self.layers = nn.ModuleDict()  # the convolutions, by Darknet's layer number
        for place, layer in self.cfg.convolutions.items():
            yolo, class_count = self.cfg.heads.get(place + 1), len(spec.known_classes)
            self.layers[str(place)] = Head(layer, yolo, class_count) if yolo else Convolution(layer)
        self._last_use = {
            source: place for place, layer in enumerate(self.cfg.layers) for source in layer.inputs
        }

    @property
    def backbone(self) -> nn.ModuleList:  # type: ignore[override]
        """The layers that all its heads share."""
        shared = set.intersection(*map(self.cfg.sources, self.cfg.heads))
        layers = (layer for place, layer in self.layers.items() if int(place) in shared)
        return nn.ModuleList(layer for layer in layers if isinstance(layer, Convolution))

    @classmethod
    def plan(
        cls, params: ModelParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        spec = spec_of(cfg.read_cfg(params.local_file("cfg")), params, classes, image_size)
        # A param may repeat what the cfg says. Any other value is refused later.
        anchors = sorted(anchor for grid in spec.grids for anchor in grid.anchors)
        agrees = {
            "grid_size": params.grid_size == sorted(grid.cell for grid in spec.grids),
            "anchors": sorted(params.anchors) == anchors,
        }
        defaults = {key: getattr(ModelParams(), key) for key, same in agrees.items() if same}
        return spec.model_copy(update={"params": params.model_copy(update=defaults)})

    @classmethod
    def starting_weights(cls, params: ModelParams) -> Path | None:
        earlier = super().starting_weights(params)
        if earlier and params.weights:
            raise UserError("model.weights and model.pretrained both name a file; clear one")
        return params.local_file("weights") if params.weights else earlier

    def describe(self) -> str:
        spec, own_size = self.spec, self.cfg.size
        grids = "; ".join(
            f"grid {grid.cell} with anchors " + " ".join(f"{w:g}x{h:g}" for w, h in grid.anchors)
            for grid in spec.grids
        )
        lines = [
            f"{spec.params.cfg} takes the place of model.backbone, model.grid_size and "
            f"model.anchors: {grids}. Its options for training and NMS give way to params.yaml."
        ]
        if spec.image_size != own_size:
            lines.append(f"It runs at data.image_size {spec.image_size}, not its own {own_size}.")
        if spec.params.weights:
            lines.append(f"It starts from {spec.params.weights}; model.pretrained does not apply.")
        elif not spec.is_pretrained:
            lines.append("model.weights is empty, so it trains from scratch.")
        return "\n".join(lines)

    def describe_reach(self, objects: Truth) -> str:
        return describe_misses(out_of_reach(objects, self.spec.grids), len(objects))

    def forward(self, images: Tensor) -> Outputs:
        maps, rows = {cfg.IMAGE: self.normalised(images)}, []
        for place, layer in enumerate(self.cfg.layers):
            maps[place] = self._run(place, layer, [maps[source] for source in layer.inputs])
            if isinstance(layer, cfg.Yolo):
                rows.append(maps[place])
            maps = {n: kept for n, kept in maps.items() if self._last_use.get(n, n) > place}
        return split_rows(torch.cat(rows, dim=1))

    def _run(self, place: int, layer: cfg.Layer, inputs: list[Tensor]) -> Tensor:
        match layer:
            case cfg.Convolution():
                return self.layers[str(place)](inputs[0])
            case cfg.MaxPool():
                return _max_pool(inputs[0], layer)
            case cfg.Upsample():
                return F.interpolate(inputs[0], scale_factor=layer.stride)
            case cfg.Route():
                if layer.groups > 1:
                    widths = [int(part.shape[1]) // layer.groups for part in inputs]
                    pairs = zip(inputs, widths, strict=True)
                    inputs = [part.narrow(1, layer.group_id * n, n) for part, n in pairs]
                return torch.cat(inputs, dim=1) if inputs[1:] else inputs[0]
            case cfg.Shortcut():
                return ACTIVATIONS[layer.activation](inputs[0] + inputs[1])
            case cfg.Dropout() if self.training:
                return dropout(inputs[0], layer.share)
        return inputs[0]

    def loss(self, outputs: Outputs, targets: Targets, slots: Slots) -> Tensor:
        return detection_loss(outputs, targets, slots, softmax=False)

    def freeze(self, stride: int) -> None:
        size, backbone = self.spec.image_size, set(self.backbone)
        for place, side in enumerate(self.cfg.sides(size)):
            if side * stride < size:  # later maps may be as fine again, but are not early
                break
            if place in self.cfg.convolutions and self.layers[str(place)] in backbone:
                self.layers[str(place)].requires_grad_(False)

    def accepts(self, image_size: int) -> bool:
        try:
            return self.cfg.grids(image_size) == self.spec.grids
        except UserError:
            return False

    @property
    def gains_from_bfloat16(self) -> bool:
        return all(layer.groups == 1 for layer in self.cfg.convolutions.values())

    def speed_up(self) -> None:
        for layer in self.layers.values():
            if isinstance(layer, Convolution) and layer.norm and not layer.training:
                fold(layer.conv, layer.norm)

    def decode(self, outputs: Outputs, slots: Slots) -> tuple[Tensor, Tensor]:
        classes = outputs.classes.sigmoid()
        if self.spec.unreported:  # a slot whose best class was left out has found something else
            best = classes == classes.amax(-1, keepdim=True)
            classes = (classes * best)[..., : len(self.spec.classes)]
        return slots.decode(outputs.offsets), classes


def spec_of(layers: cfg.Cfg, params: ModelParams, classes: list[str], image_size: int) -> ModelSpec:
    return ModelSpec(
        classes=classes,
        image_size=image_size,
        preprocessing=Preprocessing(mean=(0, 0, 0), std=(1, 1, 1)),
        params=params,
        grids=layers.grids(image_size),
        cfg=layers.text,
    )


def _max_pool(features: Tensor, layer: cfg.MaxPool) -> Tensor:
    """Darknet puts the odd pixel of padding to the right and below."""
    side, before = int(features.shape[-1]), layer.padding // 2
    after = (layer.side(side) - 1) * layer.stride + layer.size - side - before
    if after == before <= layer.size // 2:
        return F.max_pool2d(features, layer.size, layer.stride, before)
    padded = F.pad(features, (before, max(after, 0)) * 2, value=-math.inf)
    return F.max_pool2d(padded, layer.size, layer.stride)

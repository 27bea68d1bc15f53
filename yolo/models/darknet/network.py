"""A Darknet cfg as a torch network."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.config.networks.darknet import DarknetParams
from yolo.core.boxes import Array, Size, Truth
from yolo.core.reach import describe_misses, out_of_reach
from yolo.core.spec import ModelSpec, Preprocessing, new_spec
from yolo.errors import UserError
from yolo.models.batch import Decoded, Outputs, Targets
from yolo.models.darknet import cfg
from yolo.models.darknet.files import read_floats, read_names
from yolo.models.darknet.layers import ACTIVATIONS, Convolution, Head, max_pool
from yolo.models.fusion import ConvNorm
from yolo.models.loss import detection_loss
from yolo.models.network import Network, dropout, split_outputs
from yolo.models.slots import Slots

WRITTEN_DEFAULTS = {"grid_size": "32", "anchors": "[5, 3, 1, 1/3, 1/5]"}  # as in params.yaml


class Darknet(Network):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.params = cast(DarknetParams, spec.params)
        self.cfg = cfg.Cfg(spec.cfg, f"the model's copy of {self.params.cfg}")
        if self.cfg.grids(spec.input_size) != spec.grids:
            raise UserError("grids: they are not those of its cfg")
        self.layers = nn.ModuleDict()  # the convolutions, by Darknet's layer number
        for index, layer in self.cfg.convolutions.items():
            yolo, class_count = self.cfg.heads.get(index + 1), len(spec.known_classes)
            self.layers[str(index)] = Head(layer, yolo, class_count) if yolo else Convolution(layer)
        self._last_use = {
            source: index for index, layer in enumerate(self.cfg.layers) for source in layer.inputs
        }

    @property
    def backbone(self) -> nn.ModuleList:  # type: ignore[override]
        """The layers that all its heads share."""
        shared = set.intersection(*map(self.cfg.sources, self.cfg.heads))
        layers = (layer for index, layer in self.layers.items() if int(index) in shared)
        return nn.ModuleList(layer for layer in layers if isinstance(layer, Convolution))

    @classmethod
    def plan(
        cls, params: DarknetParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        spec = spec_of(cfg.read_cfg(params.local_file("cfg")), params, classes, image_size)
        # These two may repeat what the cfg says, or stay at their defaults.
        anchors = sorted(anchor for grid in spec.grids for anchor in grid.anchors)
        defaults = {key: getattr(DarknetParams(), key) for key in WRITTEN_DEFAULTS}
        repeats = {
            "grid_size": params.grid_size == sorted(grid.cell for grid in spec.grids),
            "anchors": sorted(params.anchors) == anchors,
        }
        refusals = [
            params.refusal(key, written)
            for key, written in WRITTEN_DEFAULTS.items()
            if not repeats[key] and getattr(params, key) != defaults[key]
        ]
        if refusals:
            raise UserError(". ".join(refusals))
        return spec.model_copy(update={"params": params.model_copy(update=defaults)})

    @classmethod
    def from_files(cls, cfg_path: Path, weights: Path, names: Path) -> Self:
        """With all its classes, at the cfg's own size."""
        layers = cfg.read_cfg(cfg_path)
        classes, floats = read_names(names, layers), read_floats(weights, layers)
        params = DarknetParams(cfg=cfg_path.name, weights=weights.name, names=names.name)
        model = cls(spec_of(layers, params, classes, max(layers.size)))
        modules = cast(Iterable[Convolution | Head], model.layers.values())
        tensors = [tensor for module in modules for tensor in module.file_tensors()]
        parts = torch.from_numpy(floats).split([tensor.numel() for tensor in tensors])
        for tensor, values in zip(tensors, parts, strict=True):
            tensor.detach().copy_(values.view_as(tensor))
        return model

    @classmethod
    def load_native(cls, params: DarknetParams) -> Self | None:
        if not params.weights:
            return None
        return cls.from_files(*map(params.local_file, ("cfg", "weights", "names")))

    @classmethod
    def starting_weights(cls, params: DarknetParams) -> Path | None:
        earlier = super().starting_weights(params)
        if earlier and params.weights:
            raise UserError("model.weights and model.pretrained both name a file; clear one")
        return params.local_file("weights") if params.weights else earlier

    def needed_param(self, spec: ModelSpec) -> str | None:
        if spec.cfg != self.spec.cfg:
            return f"model.cfg {self.params.cfg} as it was then"
        return super().needed_param(spec)

    def class_layers(self) -> list[nn.Module]:
        return [layer for layer in self.layers.values() if isinstance(layer, Head)]

    def describe(self) -> str:
        spec, own_size = self.spec, self.cfg.size
        grids = "; ".join(
            f"grid {grid.cell} with anchors " + " ".join(f"{w:g}x{h:g}" for w, h in grid.anchors)
            for grid in spec.grids
        )
        lines = [
            f"{self.params.cfg} takes the place of model.backbone, model.grid_size and "
            f"model.anchors: {grids}. Its options for training and NMS give way to params.yaml."
        ]
        if spec.input_size != own_size:
            sizes = "{} x {}, not its own {} x {}".format(*spec.input_size, *own_size)
            lines.append(f"By data.image_size it runs at {sizes}.")
        if self.params.weights:
            lines.append(f"It starts from {self.params.weights}; model.pretrained does not apply.")
        elif not spec.is_pretrained:
            lines.append("model.weights is empty, so it trains from scratch.")
        return "\n".join(lines)

    def describe_reach(self, objects: Truth) -> str:
        return describe_misses(out_of_reach(objects, self.spec.grids), len(objects))

    def forward(self, images: Tensor) -> Outputs:
        maps, raw = {cfg.IMAGE: self.normalised(images)}, []
        for index, layer in enumerate(self.cfg.layers):
            maps[index] = self._run(index, layer, [maps[source] for source in layer.inputs])
            if isinstance(layer, cfg.Yolo):
                raw.append(maps[index])
            maps = {n: kept for n, kept in maps.items() if self._last_use.get(n, n) > index}
        return split_outputs(torch.cat(raw, dim=1))

    def _run(self, index: int, layer: cfg.Layer, inputs: list[Tensor]) -> Tensor:
        match layer:
            case cfg.Convolution():
                return self.layers[str(index)](inputs[0])
            case cfg.MaxPool():
                return max_pool(inputs[0], layer)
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
                return dropout(inputs[0], layer.probability)
        return inputs[0]

    def loss(self, outputs: Outputs, targets: Targets, slots: Slots, background: Tensor) -> Tensor:
        return detection_loss(outputs, targets, slots, background, softmax=False)

    def freeze(self, stride: int) -> None:
        size, backbone = self.spec.image_size, set(self.backbone)
        for index, side in enumerate(self.cfg.sides(size)):
            if side * stride < size:  # later maps may be as fine again, but are not early
                break
            if index in self.cfg.convolutions and self.layers[str(index)] in backbone:
                self.layers[str(index)].requires_grad_(False)

    def accepts(self, size: Size) -> bool:
        try:
            return self.cfg.grids(size) == self.spec.grids
        except UserError:
            return False

    @property
    def gains_from_bfloat16(self) -> bool:
        """The narrow depthwise cfgs gain little time by it, and lose accuracy."""
        return all(layer.groups == 1 for layer in self.cfg.convolutions.values())

    def fusable_layers(self) -> list[ConvNorm]:
        return [
            (layer.conv, layer.norm)
            for layer in self.layers.values()
            if isinstance(layer, Convolution) and layer.norm and not layer.training
        ]

    def decode(self, outputs: Outputs, slots: Slots) -> Decoded:
        classes = outputs.classes.sigmoid()
        if self.spec.unreported:  # a slot whose best class was left out has found something else
            best = classes == classes.amax(-1, keepdim=True)
            classes = (classes * best)[..., : len(self.spec.classes)]
        return Decoded(
            slots.decode(outputs.offsets), outputs.objectness[..., None].sigmoid(), classes
        )


def spec_of(
    layers: cfg.Cfg, params: DarknetParams, classes: list[str], image_size: int
) -> ModelSpec:
    return new_spec(
        classes=classes,
        image_size=image_size,
        preprocessing=Preprocessing(mean=(0, 0, 0), std=(1, 1, 1)),
        params=params,
        window=layers.size_at(image_size),
        grids=layers.grids(layers.size_at(image_size)),
        cfg=layers.text,
    )

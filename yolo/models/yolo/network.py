"""The `yolo` network: a backbone, a small top-down neck and an anchor head for each grid."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.core.anchors import Grid, build_grids
from yolo.core.boxes import Array, Truth
from yolo.core.reach import describe_reach
from yolo.core.spec import ModelSpec
from yolo.models.batch import Outputs, Targets
from yolo.models.loss import detection_loss
from yolo.models.network import INITIAL_OBJECTNESS, Network, Part, dropout, split_rows
from yolo.models.slots import Slots
from yolo.models.yolo.backbone import STRIDES, Backbone, hub_weights, preprocessing_of
from yolo.models.yolo.edges import EDGE_CHANNELS, refine
from yolo.params import ModelParams

WIDTHS = {8: 64, 16: 96, 32: 128}  # finer maps are narrower, which evens out their cost
DROPOUT = 0.3  # of the deepest features, which a few hundred images would overfit
INITIAL_EDGE_LOGIT = -2.0
EDGE_WIDTH = 48


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.SiLU(inplace=True),
    )


class Level(nn.Module):
    """One map of the neck: the backbone's own, the level above, and detail from the map below."""

    def __init__(self, stride: int, channels: dict[int, int], with_detail: bool) -> None:
        super().__init__()
        self.stride, width = stride, WIDTHS[stride]
        self.lateral = _conv(channels[stride], width)
        # Above the deepest level is the mean of the whole image.
        self.above = (
            nn.Conv2d(channels[32], width, 1)
            if stride == 32
            else _conv(WIDTHS[2 * stride], width, 3)
        )
        self.detail = (
            _conv(channels[stride // 2], width, kernel=3, stride=2) if with_detail else None
        )

    def forward(self, maps: dict[int, Tensor], above: Tensor) -> Tensor:
        side = int(maps[self.stride].shape[-1])
        above = self.above(above)
        if self.stride < 32:
            above = F.interpolate(above, (side, side))
        fused = self.lateral(maps[self.stride]) + above
        if self.detail:
            fused = fused + _resized(self.detail(maps[self.stride // 2]), side)
        return fused


class Head(nn.Module):
    def __init__(self, grid: Grid, class_count: int) -> None:
        super().__init__()
        self.cell = grid.cell
        self.stride = max(stride for stride in STRIDES if stride <= grid.cell)
        self.anchor_count, self.row_length = len(grid.anchors), 5 + class_count
        width = WIDTHS[self.stride]
        self.tower = nn.Sequential(_conv(width, width, 3), _conv(width, width, 3))
        self.output = nn.Linear(width, len(grid.anchors) * self.row_length)
        # Added to every anchor's row, so that a rare shape learns from the common ones.
        self.shared = nn.Linear(width, self.row_length, bias=False)
        with torch.no_grad():
            self.shared.weight.zero_()
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_().view(-1, self.row_length)[:, 4] = INITIAL_OBJECTNESS

    def forward(self, maps: dict[int, Tensor], image_size: int) -> Tensor:
        features = self.tower(_resized(maps[self.stride], image_size // self.cell))
        # Half precision would round boxes to whole pixels.
        with torch.autocast(features.device.type, enabled=False):
            cells = features.flatten(2).transpose(1, 2).float()
            weight = self.output.weight + self.shared.weight.repeat(self.anchor_count, 1)
            rows = F.linear(cells, weight, self.output.bias)
        return rows.reshape(-1, int(cells.shape[1]) * self.anchor_count, self.row_length)


class EdgeHead(nn.Module):
    """The map that `refine` reads, one level finer than the finest grid's."""

    def __init__(self, above: int, channels: dict[int, int]) -> None:
        super().__init__()
        self.above_stride, self.stride = above, max(above // 2, min(STRIDES))
        self.above = _conv(WIDTHS[above], EDGE_WIDTH)
        self.lateral = _conv(channels[self.stride], EDGE_WIDTH)
        self.tower = _conv(EDGE_WIDTH, EDGE_WIDTH, 3)
        self.output = nn.Conv2d(EDGE_WIDTH, EDGE_CHANNELS, 3, padding=1)
        with torch.no_grad():
            assert self.output.bias is not None
            self.output.weight.normal_(std=0.01)
            self.output.bias.zero_()[:4] = INITIAL_EDGE_LOGIT

    def forward(self, maps: dict[int, Tensor], fused: dict[int, Tensor]) -> Tensor:
        lateral = self.lateral(maps[self.stride])
        above = _resized(self.above(fused[self.above_stride]), int(lateral.shape[-1]))
        return self.output(self.tower(lateral + above)).float()


def _resized(features: Tensor, side: int) -> Tensor:
    same = int(features.shape[-1]) == side
    return features if same else F.interpolate(features, (side, side), mode="bilinear")


class YoloNet(Network):
    backbone: Backbone

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = Backbone(spec.params.backbone)
        heads = [Head(grid, len(spec.known_classes)) for grid in spec.grids]
        channels, finest = self.backbone.channels, min(head.stride for head in heads)
        self.neck = nn.ModuleList(
            Level(stride, channels, with_detail=stride == finest and stride // 2 in channels)
            for stride in reversed(STRIDES)
            if stride >= finest
        )
        self.heads = nn.ModuleList(heads)
        self.edges = EdgeHead(finest, channels) if spec.refines_edges else None
        self.train()

    @classmethod
    def plan(
        cls, params: ModelParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        return ModelSpec(
            classes=classes,
            image_size=image_size,
            preprocessing=preprocessing_of(params.backbone),
            params=params,
            grids=build_grids(params.grid_size, params.anchors, box_sizes),
            refines_edges=True,
        )

    @classmethod
    def starting_weights(cls, params: ModelParams) -> Path | None:
        from_hub = params.pretrained is True
        return hub_weights(params.backbone) if from_hub else super().starting_weights(params)

    def load_backbone(self, path: Path) -> None:
        self.backbone.load_classifier(load_file(path), path)

    def part_of(self, name: str) -> Part:
        if name.startswith("heads.") and ".tower." not in name:
            return "rows"
        return "head" if name.startswith(("heads.", "edges.")) else "body"

    def describe_reach(self, objects: Truth) -> str:
        return describe_reach(objects, self.spec.image_size, self.spec.params)

    def forward(self, images: Tensor) -> Outputs:
        maps = self.backbone(self.normalised(images))
        if self.training:
            maps[32] = dropout(maps[32], DROPOUT)
        above, fused = maps[32].mean((2, 3), keepdim=True), {}
        for level in self.neck:
            above = fused[level.stride] = level(maps, above)
        rows = torch.cat([head(fused, int(images.shape[-1])) for head in self.heads], dim=1)
        return split_rows(rows, self.edges(maps, fused) if self.edges else None)

    def loss(self, outputs: Outputs, targets: Targets, slots: Slots) -> Tensor:
        return detection_loss(outputs, targets, slots)

    def freeze(self, stride: int) -> None:
        self.backbone.freeze(stride)

    @property
    def gains_from_bfloat16(self) -> bool:
        return "mobilenet" not in self.spec.params.backbone

    def speed_up(self) -> None:
        self.backbone.speed_up()

    def decode(self, outputs: Outputs, slots: Slots) -> tuple[Tensor, Tensor]:
        boxes = slots.decode(outputs.offsets)
        if outputs.edges is not None:
            best = outputs.objectness[..., None].topk(slots.refined, 1).indices.expand(-1, -1, 4)
            refined = refine(boxes.gather(1, best), outputs.edges, slots.image_size)
            boxes = boxes.scatter(1, best, refined)
        return boxes, outputs.classes.softmax(-1)[..., : len(self.spec.classes)]

"""The `yolo` network: a backbone, a small top-down neck and an anchor head for each grid."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from yolo.config.networks.yolo import YoloParams
from yolo.core.anchors import build_grids
from yolo.core.boxes import Array, Truth
from yolo.core.reach import describe_reach
from yolo.core.spec import ModelSpec, new_spec
from yolo.errors import UserError
from yolo.models.batch import Decoded, Outputs, Targets
from yolo.models.fusion import ConvNorm
from yolo.models.loss import detection_loss
from yolo.models.network import Network, dropout, split_outputs
from yolo.models.passes import agreement
from yolo.models.slots import Slots
from yolo.models.yolo.backbone import (
    STRIDES,
    Backbone,
    ConvBackbone,
    config_of,
    hub_weights,
    preprocessing_of,
)
from yolo.models.yolo.edges import refine, support
from yolo.models.yolo.layers import EdgeHead, Head, NeckLevel
from yolo.models.yolo.transformer import TOKEN_STRIDE, Pyramid, TransformerBackbone, is_transformer

DROPOUT = 0.3  # of the deepest features, which a few hundred images would overfit


class YoloNet(Network):
    backbone: Backbone

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.backbone = _create_backbone(cast(YoloParams, spec.params).backbone)
        channels, self.pyramid = self.backbone.channels, None
        if isinstance(self.backbone, TransformerBackbone):
            self.pyramid = Pyramid(channels[TOKEN_STRIDE])
            channels = self.pyramid.channels
        heads = [Head(grid, len(spec.known_classes)) for grid in spec.grids]
        finest = min(head.stride for head in heads)
        self.neck = nn.ModuleList(
            NeckLevel(
                stride,
                channels,
                with_detail=stride == finest and stride // 2 in channels,
                with_mean=spec.global_context,
            )
            for stride in reversed(STRIDES)
            if stride >= finest
        )
        self.heads = nn.ModuleList(heads)
        self.edges = EdgeHead(finest, channels, spec.edge_quality) if spec.refines_edges else None
        self.train()

    @classmethod
    def plan(
        cls, params: YoloParams, classes: list[str], image_size: int, box_sizes: Array
    ) -> ModelSpec:
        return new_spec(
            classes=classes,
            image_size=image_size,
            preprocessing=preprocessing_of(params.backbone),
            params=params,
            grids=build_grids(params.grid_size, params.anchors, box_sizes),
            refines_edges=True,
            edge_consistency=True,
            edge_quality=True,
            has_attention=is_transformer(params.backbone),
        )

    @classmethod
    def starting_weights(cls, params: YoloParams) -> Path | None:
        from_hub = params.pretrained is True
        return hub_weights(params.backbone) if from_hub else super().starting_weights(params)

    def load_backbone(self, path: Path) -> None:
        self.backbone.load_classifier(load_file(path), path)

    def needed_param(self, spec: ModelSpec) -> str | None:
        # A timm name is an architecture, a dot and the tag of its weights.
        own, other = self.backbone.name, cast(YoloParams, spec.params).backbone
        return None if own.split(".")[0] == other.split(".")[0] else f"model.backbone {own}"

    def class_layers(self) -> list[nn.Module]:
        return [head.get_submodule(name) for head in self.heads for name in ("output", "shared")]

    def output_layers(self) -> list[nn.Module]:
        return self.class_layers() + ([self.edges.output] if self.edges else [])

    def grid_layers(self) -> list[nn.Module]:
        return [self.heads, self.edges] if self.edges else [self.heads]

    def describe_reach(self, objects: Truth) -> str:
        return describe_reach(objects, self.spec.grids, self.spec.image_size, self.spec.params)

    def forward(self, images: Tensor) -> Outputs:
        images = self.normalised(images)
        if self.pyramid:
            crop = None if self.training or self.spec.global_context else self.spec.window
            maps = self.pyramid(images, self.backbone(images, crop)[TOKEN_STRIDE])
        else:
            maps = self.backbone(images)
        if self.training:
            maps[32] = dropout(maps[32], DROPOUT)
        above, fused = maps[32], {}
        for level in self.neck:
            above = fused[level.stride] = level(maps, above)
        raw = torch.cat([head(fused, images.shape[2:]) for head in self.heads], dim=1)
        return split_outputs(raw, self.edges(maps, fused) if self.edges else None)

    def loss(self, outputs: Outputs, targets: Targets, slots: Slots, background: Tensor) -> Tensor:
        if outputs.edges is None:
            return detection_loss(outputs, targets, slots, background)
        second_stage = partial(refine, edges=outputs.edges, step=_step(outputs.edges, slots))
        return detection_loss(outputs, targets, slots, background, refine=second_stage)

    def freeze(self, stride: int) -> None:
        self.backbone.freeze(stride)

    def transformer_rates(self) -> dict[Tensor, float]:
        return self.backbone.transformer_rates()

    def fusable_layers(self) -> list[ConvNorm]:
        return [] if self.backbone.training else self.backbone.fusable_layers()

    def decode(self, outputs: Outputs, slots: Slots) -> Decoded:
        boxes, objectness = slots.decode(outputs.offsets), outputs.objectness[..., None].sigmoid()
        if outputs.edges is not None:
            best = outputs.objectness[..., None].topk(slots.refined, 1).indices  # type: ignore[arg-type]
            proposals = boxes.gather(1, of_boxes := best.expand(-1, -1, 4))
            refined = refine(proposals, outputs.edges, step := _step(outputs.edges, slots))
            boxes, scores = boxes.scatter(1, of_boxes, refined.boxes), objectness.gather(1, best)
            if self.spec.edge_consistency:  # a box that refinement moves far is seldom well placed
                scores = scores * agreement(proposals, refined.boxes, slots.size)
            if refined.quality is not None:  # the two stages make different mistakes
                quality = refined.quality[..., None].sigmoid()
                scores = (scores * quality * support(proposals, refined.mass, step)).sqrt()
            objectness = objectness.scatter(1, best, scores)
        classes = outputs.classes.softmax(-1)[..., : len(self.spec.classes)]
        return Decoded(boxes, objectness, classes)


def _create_backbone(name: str) -> Backbone:
    config_of(name)  # refuses a name that timm does not list
    with suppress(RuntimeError, AssertionError, KeyError, AttributeError):  # timm's refusals
        backbone = TransformerBackbone(name) if is_transformer(name) else ConvBackbone(name)
        if backbone.is_usable():
            return backbone
    raise UserError(
        f"model.backbone: {name} gives no feature maps at strides 8, 16 and 32 for any "
        "image size; choose a convolutional network or a plain ViT"
    )


def _step(edges: Tensor, slots: Slots) -> float:
    """The pixels between two points of the map."""
    return int(slots.size[0]) / int(edges.shape[-1])

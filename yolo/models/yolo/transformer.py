"""A plain vision transformer as the backbone, and the feature pyramid that it lacks."""

from typing import cast

import timm
import torch
from timm.layers.patch_embed import PatchEmbed
from timm.models import VisionTransformer, is_model_in_modules
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional as F

from yolo.core.boxes import Size
from yolo.models.yolo.backbone import Backbone
from yolo.models.yolo.layers import conv_block
from yolo.models.yolo.windows import in_windows

TOKEN_STRIDE = 16  # the image is resized so that a patch covers this, whatever its own side
STAGES = 4, 8, 16, 32  # for `train.frozen_stride`, each stands for a quarter of the blocks
LAYER_DECAY = 0.85  # of the learning rate, from one block to the one before it
WIDTHS = {2: 16, 4: 32, 8: 64, 16: 256, 32: 256}


def is_transformer(name: str) -> bool:
    return is_model_in_modules(name, ["vision_transformer", "deit"])


class TransformerBackbone(Backbone):
    """One map, of the tokens after the middle block, the last one and one between them."""

    body: VisionTransformer

    def __init__(self, name: str) -> None:
        super().__init__(name, timm.create_model(name))
        body = self.body
        self.blocks = cast(list[Block], list(body.blocks))
        depth = len(self.blocks)
        self._taps = sorted({depth // 2, 3 * depth // 4, depth})
        self.channels = {TOKEN_STRIDE: len(self._taps) * body.embed_dim}
        body.reset_classifier(0)  # these three follow the last block
        body.norm = body.fc_norm = nn.Identity()
        body.attn_pool = None  # type: ignore[assignment]
        # The gradient of its resizing is not deterministic on CUDA.
        cast(Tensor, body.pos_embed).requires_grad_(False)

    def is_usable(self) -> bool:
        layers = {type(layer) for layer in (self.body, self.body.patch_embed, *self.blocks)}
        return layers == {VisionTransformer, PatchEmbed, Block}

    def forward(self, images: Tensor, crop: Size | None = None) -> dict[int, Tensor]:
        """With the size of a `crop`, it attends within windows of that size."""
        embed = self.body.patch_embed
        if (scale := embed.patch_size[0] / TOKEN_STRIDE) != 1:
            images = F.interpolate(images, scale_factor=scale, mode="bilinear")
        patches = embed.proj(images).permute(0, 2, 3, 1)
        if crop:
            window = crop[1] // TOKEN_STRIDE, crop[0] // TOKEN_STRIDE
            tokens = in_windows(self._attend, patches, window)
        else:
            tokens = self._attend(patches)
        return {TOKEN_STRIDE: tokens.permute(0, 3, 1, 2)}

    def _attend(self, patches: Tensor) -> Tensor:
        """Both are [B, rows, columns, channels]."""
        body, (rows, columns) = self.body, patches.shape[1:3]
        prefix, positions = self._embeddings(rows, columns)
        tokens = body.patch_embed.norm(patches.flatten(1, 2)) + positions
        tokens = body.norm_pre(torch.cat([prefix.expand(tokens.shape[0], -1, -1), tokens], dim=1))
        taps = []
        for depth, block in enumerate(self.blocks, 1):
            # On a CPU, plain matrix products take a third of the fused kernel's time.
            block.attn.fused_attn = patches.is_cuda  # type: ignore[assignment]
            tokens = block(tokens)
            if depth in self._taps:
                taps.append(F.layer_norm(tokens[:, prefix.shape[1] :], [body.embed_dim]))
        return torch.cat(taps, 2).view(-1, rows, columns, self.channels[TOKEN_STRIDE])

    def _embeddings(self, rows: int, columns: int) -> tuple[Tensor, Tensor]:
        """The class and register tokens, and each patch's position.

        timm resizes the positions with antialiasing, which ONNX cannot trace.
        """
        body, positions = self.body, cast(Tensor, self.body.pos_embed)
        tokens = [token for token in (body.cls_token, body.reg_token) if token is not None]
        prefix = torch.cat([positions[:, :0], *tokens], dim=1)
        if not body.no_embed_class:
            count = body.num_prefix_tokens
            prefix, positions = prefix + positions[:, :count], positions[:, count:]
        grid = positions.view(1, *body.patch_embed.grid_size, -1).permute(0, 3, 1, 2)
        resized = F.interpolate(grid, (rows, columns), mode="bicubic")
        return prefix, resized.flatten(2).transpose(1, 2)

    def freeze(self, stride: int) -> None:
        frozen = len(self.blocks) * sum(stage <= stride for stage in STAGES) // len(STAGES)
        if frozen:
            self.requires_grad_(False)
            self.body.blocks[frozen:].requires_grad_(True)

    def transformer_rates(self) -> dict[Tensor, float]:
        factors: dict[Tensor, float] = dict.fromkeys(
            self.parameters(), LAYER_DECAY ** len(self.blocks)
        )
        for from_last, block in enumerate(reversed(self.blocks)):
            factors |= dict.fromkeys(block.parameters(), LAYER_DECAY**from_last)
        return factors


class Pyramid(nn.Module):
    """A transformer's map at strides 16 and 32, and the fine detail that its patches lose.

    The finer maps come from a few convolutions on the image, which start from nothing.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = WIDTHS
        self.stride_4 = nn.Sequential(
            conv_block(3, WIDTHS[2], 3, stride=2), conv_block(WIDTHS[2], WIDTHS[4], 3, stride=2)
        )
        self.stride_8 = nn.Sequential(
            conv_block(WIDTHS[4], WIDTHS[8], 3, stride=2), conv_block(WIDTHS[8], WIDTHS[8], 3)
        )
        self.stride_16 = conv_block(channels, WIDTHS[16])
        self.stride_32 = conv_block(WIDTHS[16], WIDTHS[32], 3, stride=2)
        # A token still knows much about the four quarters of its patch.
        self.quarters = nn.Sequential(conv_block(channels, 4 * WIDTHS[8]), nn.PixelShuffle(2))

    def forward(self, images: Tensor, tokens: Tensor) -> dict[int, Tensor]:
        maps = {4: self.stride_4(images), 16: self.stride_16(tokens)}
        maps[8] = self.stride_8(maps[4]) + self.quarters(tokens)
        return maps | {32: self.stride_32(maps[16])}

"""Plain ViTs as backbones."""

import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.model.conftest import assert_exports_alike
from yolo.core.spec import require_spec
from yolo.models.file import load_model, save_model
from yolo.models.yolo.transformer import TransformerBackbone
from yolo.models.yolo.windows import in_windows


@pytest.mark.parametrize(
    "name",
    [
        "vit_tiny_patch16_224",
        "deit3_small_patch16_224",  # its class token has no position
        "vit_small_patch14_reg4_dinov2",
        "vit_wee_patch16_reg1_gap_256",  # no class token
    ],
)
def test_the_tokens_are_timms_own(name):
    backbone = TransformerBackbone(name)
    patch, (rows, columns) = backbone.body.patch_embed.patch_size[0], (3, 5)
    # The same weights, as timm runs them at this size.
    theirs = timm.create_model(name, img_size=(rows * patch, columns * patch)).eval()
    backbone.body.patch_embed.grid_size = rows, columns
    backbone.body.pos_embed = theirs.pos_embed
    backbone.body.load_state_dict(theirs.state_dict(), strict=False)
    images = torch.randn(2, 3, rows * 16, columns * 16)
    resized = torch.nn.functional.interpolate(images, theirs.patch_embed.img_size, mode="bilinear")
    (expected,) = theirs.forward_intermediates(resized, 1, intermediates_only=True)
    expected = torch.nn.functional.layer_norm(expected.movedim(1, 3), [theirs.embed_dim])
    actual = backbone(images)[16][:, -theirs.embed_dim :].movedim(1, 3)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("frozen_stride", "learning"), [(32, 0), (8, 3), (0, 6)])
def test_each_frozen_stride_stands_for_a_quarter_of_the_blocks(
    frozen_stride, learning, trained, tmp_path
):
    start = timm.create_model("test_vit").state_dict()
    save_file(start, tmp_path / "start.safetensors")
    model = {"backbone": "test_vit", "files": str(tmp_path), "pretrained": "start.safetensors"}
    end = load_file(trained(model, frozen_stride=frozen_stride)[0])
    names = [f"blocks.{block}.attn.qkv.weight" for block in range(6)]
    moves = [float((end[f"backbone.body.{name}"] - start[name]).abs().max()) for name in names]
    assert sum(move > 0 for move in moves) == learning and moves == sorted(moves)


def test_it_trains_on_crops_and_runs_at_any_shape_in_torch_and_onnx(trained, sample, tmp_path):
    model = {"backbone": "test_vit", "grid_size": [8, 16]}
    path, losses = trained(model, crop_size=96, epochs=3)
    assert losses[-1]["total"] < losses[0]["total"]
    network = load_model(path)
    for head in network.heads:  # so that it finds something
        head.output.weight.detach().normal_(std=0.5, generator=torch.Generator().manual_seed(0))
        head.output.bias.detach().view(-1, 8)[:, 4] = -2.5
    save_model(network, path)
    picture = Image.open(sample.val.paths[0])
    shapes = [(128, 96), (80, 128), (128, 50)]
    assert_exports_alike(path, [picture.resize(shape) for shape in shapes], tmp_path)


def test_a_large_picture_runs_in_small_tiles_since_attention_grows_with_the_square(trained):
    path, _ = trained({"backbone": "test_vit"})
    spec = require_spec(path)
    usual = spec.model_copy(update={"window": (256, 256), "image_size": 2560})
    assert usual.tile_side < usual.model_copy(update={"has_attention": False}).tile_side
    assert usual.tile_side**2 / 16**2 <= 4096 and spec.has_attention


@pytest.mark.parametrize("shape", [(3, 2), (4, 6), (5, 7), (17, 30)])
def test_windows_have_the_crops_size_cover_every_point_and_blend_to_one(shape):
    points, seen = torch.randn(2, *shape, 3), []

    def layer(windows):
        seen.append(windows.shape[1:3])
        return torch.cat([windows, 2 * windows], dim=3)

    torch.testing.assert_close(in_windows(layer, points, (4, 6)), layer(points))
    assert seen[0] == (min(shape[0], 4), min(shape[1], 6))


def test_one_that_was_trained_on_crops_attends_only_as_far_as_they_reached(trained):
    images = torch.rand(1, 3, 64, 320) * 255
    changed = torch.cat([images[..., :288], 0 * images[..., 288:]], dim=3)
    for crop_size, is_local in ((64, True), (0, False)):
        network = load_model(trained({"backbone": "test_vit"}, crop_size=crop_size)[0])
        first, second = (network(one).objectness[0, 0] for one in (images, changed))
        assert bool(first == second) == is_local

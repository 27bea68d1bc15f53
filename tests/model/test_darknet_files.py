"""Reading a cfg, its weights and its names."""

import struct

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from tests.darknet_files import CFG, HEADER, NAMES, darknet_files, floats, random_arrays
from yolo import load_model
from yolo.errors import UserError

IMAGE = np.random.default_rng(1).integers(256, size=(3, 64, 64))


def rows_of(files):
    return load_model(*files).rows(torch.tensor(IMAGE)[None].float())[0].numpy()


def by_the_book():
    """The small cfg in NumPy, a layer a line."""
    arrays = iter(random_arrays())

    def windows(maps, size, stride, before, after, fill):
        maps = np.pad(maps, [(0, 0), (before, after), (before, after)], constant_values=fill)
        return sliding_window_view(maps, (size, size), (1, 2))[:, ::stride, ::stride]

    def conv(maps, stride=1, groups=1):
        bias, *norm, kernel = next(arrays)
        size = kernel.shape[-1]
        parts = np.split(windows(maps, size, stride, size // 2, size // 2, 0), groups)
        pairs = zip(parts, np.split(kernel, groups), strict=True)
        maps = np.concatenate([np.einsum("cyxij,fcij->yxf", *pair) for pair in pairs], axis=-1)
        if norm:
            maps = (maps - norm[1]) / np.sqrt(norm[2] + 1e-6) * norm[0]
        return (maps + bias).transpose(2, 0, 1)

    def pool(maps, size, stride):
        return windows(maps, size, stride, (size - 1) // 2, size // 2, -np.inf).max((3, 4))

    def sigmoid(values):
        return 1 / (1 + np.exp(-values))

    def yolo(maps, anchors, scale):
        for y, x, anchor in np.ndindex(*maps.shape[1:], len(anchors)):
            raw = maps[9 * anchor : 9 * anchor + 9, y, x]
            centre = (sigmoid(raw[:2]) * scale - (scale - 1) / 2 + [x, y]) * 64 / maps.shape[1]
            yield [*centre, *np.exp(raw[2:4]) * anchors[anchor], *sigmoid(raw[4:])]

    maps = conv(IMAGE / 255, stride=2)
    maps = conv(pool(np.maximum(maps, maps / 10), 2, 2), stride=2)
    maps = maps * np.tanh(np.log1p(np.exp(maps)))
    maps = conv(maps, groups=4) + maps
    fine = np.maximum(maps, maps / 10)
    maps = pool(pool(fine, 3, 2), 2, 1)
    maps = conv(np.concatenate([pool(maps, 5, 1), maps]))
    maps = maps * sigmoid(maps)
    coarse_rows = list(yolo(conv(maps), [(50, 40), (70, 80)], 1.2))
    maps = np.concatenate([maps[16:].repeat(2, 1).repeat(2, 2), fine])
    return np.array([*coarse_rows, *yolo(conv(sigmoid(conv(maps))), [(20, 24)], 1)])


def test_every_supported_layer_computes_what_it_should(tmp_path):
    np.testing.assert_allclose(rows_of(darknet_files(tmp_path)), by_the_book(), atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        {"cfg": CFG.replace("\n", "\r\n").encode("utf-8-sig")},
        {"cfg": CFG.encode("utf-16")},
        {"cfg": "# größe\n; x\n" + CFG.replace("=", " =\t").replace("\n", " # note\n")},
        {"cfg": CFG.replace("[convolutional]", "[conv]").replace("70,80", "70.0,80,")},
        {"cfg": CFG.replace("padding=1", "padding=1\npadding=0\ndilation=1\nstopbackward=1")},
        {"cfg": CFG.replace("num=3", "num=3\nnew_coords=0\niou_loss=ciou\nrandom=1")},
        {"names": "\r\n".join(f" {name} " for name in [*NAMES, "", ""]).encode("utf-8-sig")},
        {"weights": struct.pack("<4i", 0, 1, 0, 1000) + floats()},
        {"weights": struct.pack("<3iq", 1, 0, 0, 1000) + floats()},
    ],
    ids=range(9),
)
def test_files_as_people_save_them_give_the_same(change, tmp_path):
    files = darknet_files(tmp_path / "saved", **change)
    np.testing.assert_array_equal(rows_of(files), rows_of(darknet_files(tmp_path)))
    assert load_model(*files).spec.classes == NAMES


@pytest.mark.parametrize(
    ("old", "new", "culprit", "message"),
    [
        ("[upsample]", "[reorg]", "[reorg]", "[reorg] is not a supported layer"),
        ("=mish", "=selu", "=selu", "activation=selu is not supported"),
        ("padding=1", "padding=1\ndilation=2", "dilation", "dilation=2 is not supported"),
        ("padding=1", "pading=1", "pading", "pading=1 is not supported"),
        ("jitter=.3", "new_coords=1", "new_coords", "[yolo] new_coords=1 is not supported"),
        ("[upsample]", "[upsample]\nscale=2", "scale=2", "scale=2 is not supported"),
        ("from=-3", "from=-3\nweights_type=per_feature", "weights_type", "is not supported"),
        ("from=-3", "from=-4", "from", "should name one layer of 16 channels"),
        ("from=-3", "", "[shortcut]", "needs `from`"),
        ("layers=-1,5", "layers=-1,50", "-1,50", "should name earlier layers"),
        ("layers=-1,5", "layers=-1,-40", "-1,-40", "should name earlier layers"),
        ("layers=-3\ngroups=2", "layers=-1\ngroups=2", "[route]\nlayers=-1\n", "cannot build on"),
        ("group_id=1", "group_id=2", "group_id", "should be under groups=2"),
        ("groups=4", "groups=5", "groups=5", "does not divide 16 inputs"),
        ("filters=18", "filters=255", "=255", "2 anchors x (5 + 4 classes) = 18 filters"),
        ("filters=18", "filters=many", "many", "should hold only numbers"),
        ("filters=18", "filters=1.5", "=1.5", "a whole number"),
        ("filters=18", "filters=0", "filters=0", "1 or more"),
        ("mask=1,2", "mask=1,3", "mask=1,3", "is outside its 3 anchors"),
        ("size=1\nactivation=linear", "size=1", "[yolo]", "should follow a linear"),
        ("[upsample]\nstride=2", "[upsample]\nstride=4", "[route]\nlayers=-1,5", "sides 8, 16"),
        ("[upsample]\nstride=2", "[upsample]\nstride=999", "[upsample]", "side 3996"),
        ("probability=.1", "probability=1", "probability", "from 0 to under 1"),
        ("height=64", "height=9000", "height", "over the limit"),
        ("channels=3", "channels=1", "channels", "the input is RGB"),
        ("batch=64", "letter_box=1", "letter_box", "pictures are stretched"),
        ("batch=64", "batch 64", "batch 64", "expected `key=value`"),
    ],
)
def test_a_fault_in_the_cfg_is_named_with_its_line(old, new, culprit, message, tmp_path):
    text = CFG.replace(old, new, 1)
    with pytest.raises(UserError) as caught:
        load_model(*darknet_files(tmp_path, cfg=text))
    line = text[: text.index(culprit)].count("\n") + 1
    assert f"small.cfg, line {line}: " in str(caught.value) and message in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": HEADER + floats()[:1000]}, r"250 floats.* needs \d.*run out in.* line 19$"),
        ({"weights": HEADER + floats()[:-1]}, r"run out in the \[convolutional\] of line 93$"),
        ({"weights": HEADER + floats() + bytes(8)}, "8 bytes are left after.* line 93$"),
        ({"weights": b""}, "holds 0 floats.* line 7$"),
        ({"weights": HEADER + floats()[:-4] + struct.pack("<f", np.nan)}, "line 93: .*NaN"),
        ({"names": "cat\ndog\n"}, r"line 72: .*needs 4 names, but .*small\.names has 2"),
        ({"cfg": ""}, r"starts with \[net\]"),
        ({"cfg": "<!DOCTYPE html>"}, r"line 1: expected \[net\]"),
        ({"cfg": CFG[: CFG.index("[yolo]")]}, r"no \[yolo\] layer"),
        ({"cfg": CFG.replace("=32\nsize=3", "=64000\nsize=99")}, "over the limit of 500,000,000"),
        ({"cfg": CFG + " " * 2**20}, "over the limit of 1 MiB"),
    ],
    ids=range(11),
)
def test_files_that_do_not_fit_are_explained(change, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_model(*darknet_files(tmp_path, **change))


def test_a_darknet_model_needs_all_three_files(tmp_path):
    cfg, weights, names = darknet_files(tmp_path)
    for given in ([cfg], [cfg, weights], [weights], [weights, cfg, names]):
        with pytest.raises(UserError, match="as its cfg, together with its weights and names"):
            load_model(*given)


@pytest.mark.parametrize(
    ("shape", "message"), [((1, 64, 64, 3), "should be"), ((1, 3, 72, 72), "a size of 72")]
)
def test_images_that_do_not_fit_are_explained(shape, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_model(*darknet_files(tmp_path)).rows(torch.zeros(shape))

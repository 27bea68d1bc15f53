"""The plan for generated datasets of each kind, and how it reaches params.yaml."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stages.advice import advise
from tests.conftest import ROOT
from tests.datasets import coco, write
from yolo.cli import init, main
from yolo.cli.plan import with_choices
from yolo.config.networks.yolo import YoloParams
from yolo.config.train import TrainParams
from yolo.core.boxes import Truth
from yolo.core.manifest import Manifest
from yolo.core.scaling import Scaling
from yolo.params import load_params
from yolo.planner import plan, scales_of
from yolo.presets import PRESETS, Choice


def scattered(picture_sizes, sides, count=6, seed=0):
    """`count` squares in each picture. `sides` broadcasts to [pictures, count]."""
    generator, picture_sizes = np.random.default_rng(seed), np.array(picture_sizes)
    images = np.repeat(np.arange(len(picture_sizes)), count)
    sides = np.broadcast_to(sides, (len(picture_sizes), count)).reshape(-1, 1)
    sides = sides * generator.uniform(0.9, 1.1, sides.shape)
    corners = generator.uniform(0, picture_sizes[images] - sides)
    return Truth(
        images, 0 * images, np.hstack([corners, corners + sides]), images < 0
    ), picture_sizes


def values(*dataset):
    return {key.split(".")[-1]: choice.value for key, choice in plan(*dataset).choices.items()}


def test_large_objects_get_whole_small_pictures_and_a_coarse_grid():
    planned = values(*scattered([(4000, 3000)] * 30, 2000, count=1))
    assert (planned["image_size"], planned["crop_size"], planned["grid_size"]) == (384, 0, 32)


@pytest.mark.parametrize("picture", [(1000, 600), (4000, 3000), (20_000, 12_000)])
def test_small_objects_keep_their_detail_in_crops_whatever_the_picture(picture):
    planned = plan(*scattered([picture] * 30, 40))
    (scale,) = planned.scaling.scales(picture)
    assert 36 <= 40 * scale <= 56 and planned.crop_size == 192


def test_a_class_of_small_objects_raises_the_scale():
    objects, sizes = scattered([(2000, 2000)] * 30, [200] * 5 + [40])
    two_classes = replace(objects, labels=np.tile([0] * 5 + [1], 30))
    assert [values(one, sizes)["image_size"] for one in (objects, two_classes)] == [704, 1248]


def test_tiles_and_mosaics_share_one_scale_and_two_cameras_one_size():
    sizes = [(640, 640)] * 20 + [(5120, 5120)] * 10
    one_scale = plan(*scattered(sizes, 60)).scaling
    assert one_scale.scales(sizes[0]) == pytest.approx(one_scale.scales(sizes[-1]), rel=0.05)
    one_size = plan(*scattered(sizes, np.array(sizes)[:, :1] / 10)).scaling
    assert one_size.extracted_size(sizes[0]) == one_size.extracted_size(sizes[-1])


def test_objects_of_every_size_get_several_grids_and_overlapping_ones_a_gentler_nms():
    apart, sizes = scattered([(800, 600)] * 40, [15, 30, 50, 60, 200], count=5)
    assert values(apart, sizes)["grid_size"] == [16, 32] and values(apart, sizes)["nms_iou"] == 0.4
    assert values(apart, sizes)["mosaic"] == 0.5
    assert values(apart, sizes, PRESETS["accurate"])["mosaic"] == 0
    assert values(*scattered(sizes, 40))["mosaic"] == 0
    boxes = np.array([[0.0, 0, 60, 60], [20, 0, 80, 60]] * 100)
    assert (
        values(replace(apart, images=np.arange(200) // 2, boxes=boxes), sizes.repeat(3, 0))[
            "nms_iou"
        ]
        == 0.55
    )


@pytest.mark.parametrize(("side", "shrunk"), [(60, 0.75), (16, 1)])
def test_fast_shrinks_pictures_only_as_far_as_small_objects_allow(side, shrunk):
    dataset = scattered([(1024, 768)] * 20, side)
    fast, usual = (values(*dataset, PRESETS[name])["image_size"] for name in ("fast", "balanced"))
    assert fast == shrunk * usual


@pytest.mark.parametrize("seed", range(75))
def test_any_plan_gives_valid_params_and_draws_no_advice(seed, tmp_path, caplog):
    generator = np.random.default_rng(seed)
    count = generator.integers(1, 20)
    sizes = (2 ** generator.uniform(4, 13) * generator.uniform(1, 1 + seed % 4, (count, 2))).astype(
        int
    )
    shares = generator.uniform(0.02, 0.9, (count, 3)) ** generator.uniform(1, 3)
    objects, sizes = scattered(sizes, (shares * sizes.min(axis=1, keepdims=True)).clip(min=1), 3)
    planned = plan(objects, sizes, list(PRESETS.values())[seed % 3])
    text = with_choices((ROOT / "params.yaml").read_text(), planned.choices)
    params = load_params(write(tmp_path / "params.yaml", text))
    advise(extraction(objects, sizes, planned.scaling), params.model, params.train)
    assert not caplog.messages


def extraction(objects, sizes, scaling):
    scales, names = scales_of(scaling, sizes), [""] * len(sizes)
    seen = replace(objects, boxes=objects.boxes * scales[objects.images, None])
    return Manifest(
        Path(), ["a"], scaling, names, sizes * scales[:, None], names, sizes, seen, False
    )


def test_params_that_are_far_from_the_plan_are_said_to_be(sample, caplog):
    advise(sample.train, YoloParams(), TrainParams())
    assert not caplog.messages
    drone = scattered([(4000, 3000)] * 30, 48)
    advise(extraction(*drone, Scaling(image_size=256)), YoloParams(), TrainParams())
    assert "15.6 times too small" in caplog.text and "data.image_size: 4000" in caplog.text
    advise(extraction(*drone, Scaling(image_size=4000)), YoloParams(grid_size=16), TrainParams())
    assert "dataset: crops would train several times sooner" in caplog.text


def test_writing_keeps_the_rest_of_the_file_and_adds_missing_keys():
    before = (
        "# mine\ndata:\n  image_size: 64 # old\n\n# next\ntrain: {seed: 3}\nx: [1/3, 1e-4, no]\n"
    )
    choices = {"data.image_size": Choice(96, "why"), "model.grid_size": Choice([8, 16], "so")}
    expected = before.replace("64 # old", "96 # why") + "model:\n  grid_size: [8, 16] # so\n"
    assert with_choices(before, choices) == expected


def test_the_command_plans_a_project_and_writes_only_when_asked(
    command, tmp_path, monkeypatch, capsys
):
    assert "not in a yolo-dvc project" in command("plan")
    photos = coco(tmp_path / "photos")
    init.run(tmp_path / "project", None)
    monkeypatch.chdir(tmp_path / "project")
    before = Path("params.yaml").read_text()
    assert command("plan", "--data", photos) is None
    assert 'data.classes: ["cat", "dog"]  # all with' in capsys.readouterr().out
    assert Path("params.yaml").read_text() == before

    assert command("plan", "--data", photos, "--write") is None
    planned = Path("params.yaml").read_text()
    assert load_params(Path("params.yaml")).data.source == str(photos)
    write(Path("params.yaml"), planned.replace("image_size: 256", "image_size: 64"))
    assert command("plan", "--write") is None
    assert Path("params.yaml").read_text() == planned


def test_a_preset_is_plain_params_which_a_new_plan_keeps_and_another_preset_replaces(
    command, tmp_path, monkeypatch
):
    photos = coco(tmp_path / "photos")
    assert command("init", "project", "--data", photos, "--no-copy", "--preset", "accurate") is None
    monkeypatch.chdir(tmp_path / "project")
    assert tuple(PRESETS) == main.PRESETS
    seen = []
    for preset in (None, "fast", None, "balanced", None, "accurate"):
        assert command("plan", "--write", *(["--preset", preset] if preset else [])) is None
        seen.append(load_params(Path("params.yaml")))
    accurate, fast, fast_again, balanced, balanced_again, accurate_again = seen
    assert (accurate, fast, balanced) == (accurate_again, fast_again, balanced_again)
    assert "dinov2" in accurate.model.backbone and accurate.train.frozen_stride == 32
    assert fast.data.image_size < balanced.data.image_size and not fast.detect.mirror
    assert (balanced.model.backbone, balanced.train.length) == (YoloParams().backbone, 1)


def test_a_preset_needs_no_dataset(command):
    assert command("init", "project", "--preset", "fast") is None
    params = load_params(Path("project/params.yaml"))
    assert params.train.length < 1 and params.data.source == "data/sample.yaml"

"""Seeded property tests of what training sees: regions, crops, their boxes, and a run's length."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from yolo.config.train import AugmentParams, TrainParams
from yolo.core.boxes import Truth
from yolo.core.manifest import Manifest
from yolo.core.placement import Placement
from yolo.core.scaling import Scaling
from yolo.core.spec import require_spec
from yolo.models.batch import CROWD, PADDING
from yolo.training.augment import color_jitter, lay_out, place, render
from yolo.training.regions import Regions, window_size
from yolo.training.sampler import HardNegativeSampler
from yolo.training.schedules import epoch_count
from yolo.training.targets import targets_in

STILL = AugmentParams(flip=0, scale=0, shift=0, color=0)
seeds = pytest.mark.parametrize("seed", range(15))


def truth_of(boxes, images=0, labels=0):
    images, labels = (np.broadcast_to(column, len(boxes)) for column in (images, labels))
    return Truth(images, labels, np.array(boxes, dtype=float), np.zeros(len(boxes), dtype=bool))


def manifest_of(truth, sizes):
    names, sizes = [""] * len(sizes), np.array(sizes)
    return Manifest(Path(), [], Scaling(image_size=64), names, sizes, names, sizes, truth, False)


def batch_of(pictures, truth, size, params, generator, zoom=1):
    """Picture n has box n, which is its focus."""
    views = lay_out(len(pictures), size, params.mosaic, generator)
    sizes = np.array([pictures[source].shape[1::-1] for source in views.sources])
    placements = place(views, sizes, truth.boxes[views.sources], zoom, params, generator)
    pixels = render(views, placements, sizes, [pictures[source] for source in views.sources], size)
    return pixels, targets_in(truth, views.sources, views, placements)


@seeds
@pytest.mark.parametrize("mosaic", [0, 1])
def test_boxes_follow_their_pixels(seed, mosaic):
    generator = np.random.default_rng(seed)
    corners = generator.integers(0, 64, (6, 2))
    boxes = np.hstack([corners, corners + generator.integers(24, 64, (6, 2))])
    pictures = [np.zeros((*generator.integers(128, 300, 2), 3), np.uint8) for _ in boxes]
    # Each object has a colour of its own, none of which is a blend of the others.
    colours = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) * 255
    for picture, (x1, y1, x2, y2), colour in zip(pictures, boxes, colours, strict=True):
        picture[y1:y2, x1:x2] = colour
    params = AugmentParams(scale=0.5, shift=0.3, color=0, mosaic=mosaic, flip_vertical=0.5)
    truth = truth_of(boxes, np.arange(6), np.arange(6))
    pixels, moved = batch_of(pictures, truth, (128, 96), params, generator, zoom=0.75)

    assert pixels.shape == (6, 96, 128, 3) and (moved.labels >= 0).any()
    for image, row in (moved.labels >= 0).nonzero().tolist():
        colour = colours[moved.labels[image, row]]
        ys, xs = (np.abs(pixels[image] - colour).max(axis=2) < 60).nonzero()
        seen = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
        np.testing.assert_allclose(moved.boxes[image, row], seen, atol=1.3, rtol=0)


def test_augmentation_can_be_turned_off():
    generator = np.random.default_rng(0)
    pictures = generator.integers(256, size=(3, 96, 128, 3), dtype=np.uint8)
    truth = truth_of([[1, 2, 30, 40], [0, 0, 128, 96], [100, 50, 128, 60]], np.arange(3))
    pixels, moved = batch_of(pictures, truth, (128, 96), STILL, generator)
    color_jitter(pixels, 0, generator)
    np.testing.assert_array_equal(pixels, pictures)
    np.testing.assert_array_equal(moved.boxes[moved.labels >= 0], truth.boxes)


@seeds
def test_a_crop_holds_its_object_anywhere_in_it_and_no_padding(seed):
    generator = np.random.default_rng(seed)
    corners = generator.uniform(0, (980, 680), (16, 2))
    truth = truth_of(np.hstack([corners, corners + 20]), np.arange(16))
    pictures = [np.zeros((700, 1000, 3), np.uint8)] * 16
    pixels, moved = batch_of(pictures, truth, (128, 128), STILL, generator)
    boxes = moved.boxes[:, 0].numpy()
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], 20, atol=1e-3)
    assert not pixels.any() and (np.ptp(boxes, axis=0) > 50).all()


def test_a_cut_object_is_ignored_and_a_batch_is_padded_to_its_own_crowd():
    crowd = [[200 + x, 0, 205 + x, 5] for x in range(500)]
    truth = truth_of([[0, 0, 20, 20], [50, 0, 70, 20], [60, 30, 80, 50], *crowd])
    views = lay_out(1, (64, 64), 0, np.random.default_rng(0))
    moved = targets_in(truth, np.array([0]), views, Placement(np.ones((1, 2)), np.zeros((1, 2))))
    assert moved.labels.tolist() == [[0, 0, CROWD, *[PADDING] * 5]]
    assert moved.boxes[0, 1:3].tolist() == [[50, 0, 64, 20], [60, 30, 64, 50]]


def test_the_window_is_the_mean_picture_or_a_crop_of_it():
    sizes = np.array([[640, 360], [640, 400]])
    windows = [window_size(sizes, crop, 32) for crop in (0, 250, 512)]
    assert windows == [(640, 384), (256, 256), (512, 384)]


def test_an_epoch_follows_the_objects_and_not_the_pixels_and_still_sees_empty_areas():
    truth = truth_of([[10, 10, 30, 30], [40, 10, 60, 30], [5000, 300, 5020, 320]])
    regions = Regions(manifest_of(truth, [(6400, 6400), (100, 120)]), (128, 128))
    assert len(regions.images) == 50 * 50 + 1 and regions.visits.sum() == 2
    sampler = HardNegativeSampler(regions.visits, regions.background_images, 2, torch.device("cpu"))
    assert (sampler.epoch_images, sampler.background_count) == (4, 2)

    shown = regions.focus(np.repeat(np.flatnonzero(regions.visits), 20), np.random.default_rng(0))
    np.testing.assert_array_equal(np.unique(shown, axis=0), truth.boxes)
    assert regions.focus(np.array([51]), np.random.default_rng(0)).tolist() == [[192] * 4]


def test_a_rare_class_is_seen_more_often():
    truth = truth_of([[0, 0, 9, 9]] * 400, np.arange(400), np.arange(400) >= 396)
    truth = replace(truth, labels=truth.labels.astype(int))
    regions = Regions(manifest_of(truth, [(64, 64)] * 400), (64, 64))
    sampler = HardNegativeSampler(regions.visits, regions.background_images, 4, torch.device("cpu"))
    sampler.start_epoch(torch.Generator().manual_seed(0))
    seen = np.bincount(sampler.order.flatten())
    assert (seen[:396] == 1).all() and seen[396:].sum() == 20


def test_the_length_grows_with_objects_and_classes_unless_it_is_given():
    def steps(objects, classes, epoch_steps=100, **params):
        truth = truth_of([[0, 0, 9, 9]] * objects, labels=np.arange(objects) % classes)
        return epoch_steps * epoch_count(truth, epoch_steps, TrainParams(**params))

    assert steps(16, 1, epoch_steps=1) == 400
    assert steps(30000, 1, epoch_steps=20) == 60 * 20
    assert steps(30000, 1, epoch_steps=20, length=0.5) == 30 * 20
    assert steps(100, 1) < steps(3000, 1) < steps(3000, 12) < steps(30000, 12)
    assert steps(3000, 1, epochs=7, length=2) == 700


def test_training_on_crops_says_so_and_repeats_its_bytes(trained, sample, capsys):
    path, losses = trained(crop_size=64, epochs=2)
    spec = require_spec(path)
    assert (spec.window, spec.global_context, len(losses)) == ((64, 64), False, 2)
    assert "crops of 64 x 64" in capsys.readouterr().out
    streamed = {"YOLO_IMAGE_MEMORY_GB": 0.0005}
    assert trained(settings=streamed, crop_size=64, epochs=2)[0].read_bytes() == path.read_bytes()

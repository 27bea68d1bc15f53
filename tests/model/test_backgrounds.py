"""Hard negative mining, the validation snapshots, and the limits in crowded pictures."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from yolo import Detector, load_model
from yolo.config.detect import DetectParams
from yolo.core.boxes import Truth
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.validation_curve import validation_curve
from yolo.inference.predictor import Predictor
from yolo.inference.torch_engine import EndToEnd
from yolo.training.sampler import HardNegativeSampler


def sampler(positives, backgrounds):
    visits = np.repeat([1.0, 0], [positives, backgrounds])
    return HardNegativeSampler(visits, backgrounds, 10, torch.device("cpu"))


def epoch(sampler, seed):
    sampler.start_epoch(torch.Generator().manual_seed(seed))
    return sampler.order.flatten()[: sampler.epoch_images]


@pytest.mark.parametrize("backgrounds", [0, 3, 500])
def test_an_epoch_sees_each_object_once_and_spreads_its_backgrounds(backgrounds):
    images = epoch(drawing := sampler(100, backgrounds), 0)
    assert sorted(images[images < 100].tolist()) == list(range(100))
    assert len(set(images.tolist())) == 100 + min(backgrounds, 60)
    in_batch = (drawing.order[:-1] >= 100).sum(1)
    assert in_batch.max() - in_batch.min() <= 1


def test_unseen_backgrounds_come_first_and_then_those_that_fool_the_model():
    drawing, views = sampler(100, 300), torch.zeros(400)
    objectness = torch.where(torch.arange(400) >= 390, 0.8, 0.001)
    for seed in range(30):
        images = epoch(drawing, seed)
        drawing.update(images, objectness[images])
        views[images] += 1
    assert views.min() >= 1
    assert views[390:].min() > 3 * views[100:390].mean()


def test_a_model_is_quiet_on_backgrounds(learnt, sample):
    found = Predictor(learnt.weights).predict(sample.val.paths, 0.001)
    assert evaluate(sample.val, found, 0.25).overall.false_alarm_rate < 0.2


def test_snapshots_follow_the_run_and_do_not_change_it(trained, sample):
    unwatched = trained(epochs=3)[0].read_bytes()
    assert trained.history.snapshots == []
    path, _ = trained(epochs=3, monitored=sample.monitor.paths)
    assert path.read_bytes() == unwatched

    snapshots = trained.history.snapshots
    assert len(snapshots) == 2 and snapshots[0].epoch < snapshots[1].epoch == 3
    plain = DetectParams(mirror=False, box_voting=False)
    final = Predictor(path, plain).predict(sample.monitor.paths[: snapshots[1].images], 0.001)
    np.testing.assert_allclose(snapshots[1].detections.scores, final.scores, atol=1e-4)
    curve = validation_curve(sample.monitor, snapshots)
    # As many pixels as 16 windows, which these oblong pictures do not fill.
    assert [point["images"] for point in curve] == [18, 18] and curve[1]["map50"] > 0


def test_the_limits_follow_the_most_crowded_training_picture(trained, sample):
    corners = np.mgrid[:128:5, :128:5].reshape(2, -1).T.astype(float)
    zeros = np.zeros(len(corners), dtype=int)
    crowded = Truth(zeros, zeros, np.hstack([corners, corners + 3]), zeros > 0)
    manifest = replace(sample.train, truth=crowded)
    path, _ = trained({"grid_size": 8, "anchors": [0.5, 1, 2]}, manifest=manifest)
    network = load_model(path)
    assert network.spec.max_objects == 676
    assert network.slots((128, 128)).refined == len(network.slots((128, 128))) == 768

    # Every slot finds an object of its own.
    boxes = torch.tensor(np.hstack([corners + 2, 0 * corners + 3]), dtype=torch.float32)
    found = torch.cat([boxes, torch.tensor([0.9, 1, 0, 0]).expand(676, 4)], dim=1)
    network.rows = lambda *_: found.repeat_interleave(12, dim=0)[None]
    pixels = torch.zeros(1, 128, 128, 3, dtype=torch.uint8)
    assert len(EndToEnd(network, DetectParams())(pixels)) == 676


def test_a_limit_that_cuts_confident_detections_is_said_once(learnt, sample, caplog):
    Detector.load(learnt.weights)(sample.val.paths)
    assert not caplog.messages
    Detector.load(learnt.weights, params=DetectParams(max_detections=1))(sample.val.paths)
    assert len(caplog.messages) == 1 and "raise detect.max_detections" in caplog.text

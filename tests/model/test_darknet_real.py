"""Real Darknet files against their known answers."""

import numpy as np
import pytest
import torch

from tests.darknet_files import darknet_params
from yolo import load_model
from yolo.config.detect import DetectParams
from yolo.config.networks.darknet import DarknetParams
from yolo.core.pictures import read_upright
from yolo.evaluation.evaluate import evaluate
from yolo.inference.predictor import Predictor
from yolo.models.darknet.cfg import read_cfg
from yolo.models.darknet.network import Darknet, spec_of
from yolo.models.device import move_to
from yolo.models.fusion import fuse_for_inference


@pytest.fixture
def fastest(shared):
    names = "yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights", "coco.names"
    return [shared / "darknet" / name for name in names]


@pytest.mark.parametrize(
    ("name", "floats", "rows"), [("yolov3", 62_001_757, 10_647), ("yolov3-tiny", 8_858_734, 2_535)]
)
def test_float_counts_and_output_shapes(name, floats, rows, shared):
    cfg = read_cfg(shared / f"darknet/{name}.cfg")
    network = Darknet(spec_of(cfg, DarknetParams(), ["class"] * 80, 416)).eval()
    stored = [tensor for layer in network.layers.values() for tensor in layer.file_tensors()]
    assert cfg.floats == sum(tensor.numel() for tensor in stored) == floats
    assert network.rows(torch.zeros(1, 3, 416, 416)).shape == (1, rows, 85)


def test_yolo_fastest_computes_what_opencv_does(fastest, shared):
    expected = np.loadtxt(shared / "darknet/expected-320.csv", delimiter=",", skiprows=1)
    image = torch.tensor(read_upright(shared / "darknet/input-320.png")).permute(2, 0, 1)
    network = load_model(*fastest)
    fuse_for_inference(network, move_to(network, torch.device("cpu")))  # as in prediction
    assert isinstance(network.layers["0"].norm, torch.nn.Identity)
    rows = network.rows(image[None].float())[0].numpy()
    np.testing.assert_allclose(rows[:, :4], expected[:, :4], atol=0.01, rtol=0)
    scores = np.column_stack([rows[:, 4], rows[:, 4] * rows[:, 5:].max(axis=1)])
    np.testing.assert_allclose(scores, expected[:, 4:6], atol=1e-3, rtol=0)
    sure = expected[:, 5] > 0.001
    assert (rows[sure, 5:].argmax(axis=1) == expected[sure, 6]).all()


def test_yolo_fastest_has_its_known_ap_and_gains_from_fine_tuning(
    fastest, shared, extracted, trained
):
    data = extracted(
        shared / "coco-subset", classes=["cat", "bus", "pizza"], image_size=320, backgrounds=0
    )

    def scores(epochs):
        path, _ = trained(darknet_params(*fastest), manifest=data.train, epochs=epochs)
        plain = DetectParams(box_voting=False, clip=False, mirror=False)
        found = Predictor(path, plain).predict(data.val.paths, 0.001)
        overall = evaluate(data.val, found, 0.25).overall
        return np.array([overall.map, overall.map50])

    untouched = scores(epochs=0)
    assert untouched == pytest.approx([0.320, 0.663], abs=0.01)
    assert (scores(epochs=1) > untouched + 0.01).all()

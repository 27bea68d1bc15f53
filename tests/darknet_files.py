"""Small Darknet models that the tests write themselves."""

import struct

import numpy as np

from tests.datasets import write

NAMES = ["Pizza", "sofa", "cat", "bus"]
CFG = """\
[net]
width=64
height=64
channels=3
batch=64

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[maxpool]
size=2
stride=2

[convolutional]
batch_normalize=1
filters=16
size=3
stride=2
pad=1
activation=mish

[convolutional]
batch_normalize=1
filters=16
groups=4
size=3
pad=1
activation=linear

[dropout]
probability=.1

[shortcut]
from=-3
activation=leaky

[maxpool]
size=3
stride=2

[maxpool]
size=2
stride=1

[maxpool]
size=5
stride=1

[route]
layers=-1,-2

[convolutional]
batch_normalize=1
filters=32
size=3
padding=1
activation=swish

[convolutional]
filters=18
size=1
activation=linear

[yolo]
mask=1,2
anchors=20,24, 50,40, 70,80
classes=4
num=3
scale_x_y=1.2
jitter=.3

[route]
layers=-3
groups=2
group_id=1

[upsample]
stride=2

[route]
layers=-1,5

[convolutional]
filters=8
size=1
activation=logistic

[convolutional]
filters=9
size=3
pad=1
activation=linear

[yolo]
mask=0
anchors=20,24, 50,40, 70,80
classes=4
num=3
"""
# For each convolution: filters, inputs in a group, size, and whether it has BatchNorm.
SHAPES = [(8, 3, 3, 1), (16, 8, 3, 1), (16, 4, 3, 1), (32, 32, 3, 1), (18, 32, 1, 0)]
SHAPES += [(8, 32, 1, 0), (9, 8, 3, 0)]
HEADER = struct.pack("<3iq", 0, 2, 5, 1000)


def random_arrays(shapes=SHAPES):
    """For each convolution, its arrays in the order of the file."""
    generator = np.random.default_rng(0)
    layers = []
    for filters, inputs, size, normalised in shapes:
        bias, mean = generator.normal(0, 0.3, (2, filters))
        scale, variance = generator.uniform(0.5, 1.5, (2, filters))
        kernel = generator.normal(0, (inputs * size**2) ** -0.5, (filters, inputs, size, size))
        arrays = [bias, scale, mean, variance, kernel] if normalised else [bias, kernel]
        layers.append([array.astype("<f4") for array in arrays])
    return layers


def floats(shapes=SHAPES):
    return b"".join(array.tobytes() for layer in random_arrays(shapes) for array in layer)


def darknet_files(folder, cfg=CFG, weights=None, names=None):
    """The paths of a cfg, its weights and its names."""
    return (
        write(folder / "small.cfg", cfg),
        write(folder / "small.weights", HEADER + floats() if weights is None else weights),
        write(folder / "small.names", "\n".join(NAMES) + "\n" if names is None else names),
    )


def darknet_params(cfg, weights, names):
    files = {"cfg": cfg.name, "weights": weights.name, "names": names.name}
    return {"name": "darknet", "files": str(cfg.parent), **files}

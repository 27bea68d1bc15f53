"""The true boxes of a batch's views."""

import numpy as np
import torch
from torch import Tensor

from yolo.core.boxes import Array, Truth, sizes
from yolo.core.placement import Placement, round_up
from yolo.models.batch import CROWD, PADDING, Targets
from yolo.training.augment import Views

MIN_VISIBLE = 0.5  # share of a box; one that is cut further becomes an ignore region
MIN_SIDE = 1.0  # pixels
PADDING_UNIT = 8  # boxes; so that a run has few shapes


def targets_in(truth: Truth, images: Array, views: Views, placements: Placement) -> Targets:
    """`images` are the views' pictures. Padded to the batch's most crowded image."""
    first, end = np.searchsorted(truth.images, [images, images + 1])
    view = np.repeat(np.arange(len(images)), end - first)
    shown = truth[first[view] + _rank(view)]
    frames = views.frames[view]
    whole = Placement(placements.scale[view], placements.offset[view] + frames[:, :2]).move(
        shown.boxes
    )
    boxes = whole.clip(np.tile(frames[:, :2], 2), np.tile(frames[:, 2:], 2))
    is_cut = sizes(boxes).prod(axis=1) < MIN_VISIBLE * sizes(whole).prod(axis=1)
    labels = np.where(shown.crowds | is_cut, CROWD, shown.labels)

    in_view = sizes(boxes).min(axis=1) >= MIN_SIDE
    outputs = views.outputs[view[in_view]]
    ranks = _rank(outputs)
    shape = views.outputs[-1] + 1, round_up(ranks.max(initial=0) + 1, PADDING_UNIT)
    padded_boxes, padded_labels = np.zeros((*shape, 4), np.float32), np.full(shape, PADDING)
    padded_boxes[outputs, ranks], padded_labels[outputs, ranks] = boxes[in_view], labels[in_view]
    return Targets(torch.from_numpy(padded_boxes), torch.from_numpy(padded_labels))


def unlabelled_in(unlabelled: Array, images: Array, views: Views) -> Tensor:
    """[B, classes]: 1 for a class that any of an image's views has no labels for."""
    flags = np.zeros((views.outputs[-1] + 1, unlabelled.shape[1]), np.float32)
    np.maximum.at(flags, views.outputs, unlabelled[images])
    return torch.from_numpy(flags)


def _rank(groups: Array) -> Array:
    """Each element's position among its equals, in a sorted array."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)

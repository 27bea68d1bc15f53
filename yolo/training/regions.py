"""The training pictures, cut into regions of about the network's input. An epoch visits each."""

from dataclasses import replace

import numpy as np

from yolo.core.boxes import Array, Size, sizes
from yolo.core.manifest import Manifest
from yolo.core.placement import round_up
from yolo.core.spec import ModelSpec

RARE = 0.5  # of the mean class's regions; those of a rarer class are visited more often


def window_size(image_sizes: Array, crop_size: int, unit: int) -> Size:
    """The input in training: the mean picture, so that little is padding, or a crop of it."""
    width, height = (min(int(side), crop_size or int(side)) for side in image_sizes.mean(axis=0))
    return round_up(width, unit), round_up(height, unit)


def as_seen_by(spec: ModelSpec, manifest: Manifest) -> Manifest:
    """With the sizes and boxes of a network that stretches its pictures."""
    if spec.keeps_shape:
        return manifest
    truth, stretched = manifest.truth, np.tile(spec.input_size, (len(manifest.files), 1))
    boxes = truth.boxes * np.tile(stretched / manifest.sizes, 2)[truth.images]
    return replace(manifest, sizes=stretched, truth=replace(truth, boxes=boxes))


class Regions:
    """A picture that about fits the window is one region."""

    def __init__(self, manifest: Manifest, window: Size) -> None:
        shapes = np.maximum(1, (manifest.sizes / window).round().astype(int))  # columns, rows
        counts, sides = shapes.prod(axis=1), manifest.sizes / shapes
        firsts = counts.cumsum() - counts
        self.images = np.repeat(np.arange(len(counts)), counts)
        row, column = np.divmod(
            np.arange(counts.sum()) - firsts[self.images], shapes[self.images, 0]
        )
        self._centres = (np.column_stack([column, row]) + 0.5) * sides[self.images]

        objects = manifest.truth.objects
        centres = objects.boxes[:, :2] + sizes(objects.boxes) / 2
        shapes = shapes[objects.images]
        column, row = np.minimum(centres // sides[objects.images], shapes - 1).astype(int).T
        regions = firsts[objects.images] + row * shapes[:, 0] + column
        order = np.argsort(regions, kind="stable")
        self._boxes, self._starts = (
            objects.boxes[order],
            np.searchsorted(regions[order], np.arange(len(self.images) + 1)),
        )

        # Repeat factor sampling, from LVIS (Gupta et al., 2019).
        pairs = np.unique(np.column_stack([objects.labels, regions]), axis=0)
        frequencies = np.bincount(pairs[:, 0])
        enough = RARE * frequencies[frequencies > 0].mean()
        repeats = np.sqrt(enough / frequencies.clip(min=1)).clip(min=1)
        self.visits = np.zeros(len(self.images))  # in an epoch, on average; 0 for a background
        np.maximum.at(self.visits, pairs[:, 1], repeats[pairs[:, 0]])
        self._cumulative = np.concatenate([[0], repeats[objects.labels[order]].cumsum()])
        self.background_images = int((manifest.object_counts == 0).sum())

    def focus(self, regions: Array, generator: np.random.Generator) -> Array:
        """A box [N, 4] to show of each region: an object, a rare one more often, or its centre."""
        first, end = self._starts[regions], self._starts[regions + 1]
        drawn = generator.uniform(self._cumulative[first], self._cumulative[end])
        objects = (np.searchsorted(self._cumulative, drawn, "right") - 1).clip(max=end - 1)
        points = np.tile(self._centres[regions], 2)
        return np.where((end > first)[:, None], self._boxes[objects], points)

"""A dataset's own pictures and boxes, unresized, on which both sides are scored."""

from pathlib import Path

import numpy as np

from yolo.config.data import DataParams
from yolo.config.settings import load_settings
from yolo.core.manifest import Manifest
from yolo.core.pictures import read_header
from yolo.core.scaling import Scaling
from yolo.data.classes import choose_classes
from yolo.data.selection import select, truth_of
from yolo.data.sources import open_source
from yolo.data.splits import choose_splits


def originals(source: Path, params: DataParams) -> tuple[Manifest, Manifest]:
    """The training split and the scored one, with the pictures that extraction would keep."""
    with open_source(source, load_settings()) as dataset:
        splits = choose_splits(dataset, params)
        classes = choose_classes(dataset, splits, params)

        def manifest(split: str) -> Manifest:
            chosen = select(split, splits[split], classes, params).chosen
            found = [entry.image.find() for entry in chosen]
            sizes = np.array([read_header(picture.path).upright for picture in found])
            return Manifest(
                folder=source,
                classes=classes.names,
                scaling=Scaling(image_size=params.image_size),
                files=[picture.name for picture in found],
                sizes=sizes,
                source_names=[picture.name for picture in found],
                source_sizes=sizes,
                truth=truth_of(chosen),
                synthetic=dataset.synthetic,
            )

        return manifest("train"), manifest("scored")

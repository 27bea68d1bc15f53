"""`yolo-dvc check`: what `extract` would make of a dataset, without a project."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from yolo.cli.assignments import parse_assignments
from yolo.config.data import DataParams
from yolo.config.schema import validate
from yolo.config.settings import load_settings
from yolo.core.boxes import sizes
from yolo.core.manifest import Manifest, read_manifest
from yolo.data.extract import extract
from yolo.data.sources import open_source
from yolo.errors import UserError

# It is a real extraction, so it stops where that would. Thumbnails make it quick.
THUMBNAILS = {"image_size": 64, "min_scale": 0}
PERCENTILES = (0, 10, 50, 90, 100)


def run(dataset: Path, set_param: list[str]) -> int:
    given = {"classes": [], "min_area": 0} | parse_assignments(set_param)
    params, settings = validate(DataParams, given | THUMBNAILS, "--set-param"), load_settings()
    if not dataset.is_dir():
        raise UserError(f"{dataset}: no such folder; name the dataset's whole folder, unpacked")
    with TemporaryDirectory() as folder, open_source(dataset, settings) as source:
        summary = extract(source, params, Path(folder), settings.workers)
        train = read_manifest(Path(folder, "train"))
    print(summary.text(max_classes=len(train.classes)))
    print(_box_sizes(train))
    return 0


def _box_sizes(train: Manifest) -> str:
    objects = train.truth.objects
    scales = (train.source_sizes / train.sizes)[objects.images]
    sides = np.sqrt((sizes(objects.boxes) * scales).prod(axis=1))
    width = max(map(len, train.classes))
    long_sides = train.source_sizes.max(axis=1)
    lines = [
        f"Training pictures: {long_sides.min()} to {long_sides.max()} px on the long side, "
        f"median {np.median(long_sides):.0f}",
        "Training boxes, as the side in px of a square of the same area:",
        f"  {'':{width}} {'least':>7} {'10%':>7} {'median':>7} {'90%':>7} {'most':>7}",
    ]
    for label, name in enumerate(train.classes):
        figures = np.percentile(sides[objects.labels == label], PERCENTILES)
        lines.append(f"  {name:{width}} " + " ".join(f"{figure:7.0f}" for figure in figures))
    return "\n".join(lines)

"""The mAP of the snapshots that training takes."""

import math

from yolo.core.manifest import Manifest, Snapshot
from yolo.evaluation.average_precision import mean_average_precision

COLUMNS = ("epoch", "images", "map", "map50")


def snapshot_map(manifest: Manifest, snapshot: Snapshot) -> tuple[float, float]:
    """(map, map50), which are NaN if its images hold no object."""
    truth = manifest.truth[manifest.truth.images < snapshot.images]
    return mean_average_precision(manifest.scorable(snapshot.detections), truth)


def validation_curve(manifest: Manifest, snapshots: list[Snapshot]) -> list[dict[str, float]]:
    points = ((one.epoch, one.images, *snapshot_map(manifest, one)) for one in snapshots)
    return [dict(zip(COLUMNS, point, strict=True)) for point in points if not math.isnan(point[2])]

"""The mAP of the snapshots that training takes."""

import math

from yolo.core.boxes import Truth
from yolo.core.manifest import Snapshot
from yolo.evaluation.average_precision import mean_average_precision

COLUMNS = ("epoch", "images", "map", "map50")


def snapshot_map(truth: Truth, snapshot: Snapshot) -> tuple[float, float]:
    """(map, map50), which are NaN if its images hold no object."""
    return mean_average_precision(snapshot.detections, truth[truth.images < snapshot.images])


def validation_curve(truth: Truth, snapshots: list[Snapshot]) -> list[dict[str, float]]:
    points = ((one.epoch, one.images, *snapshot_map(truth, one)) for one in snapshots)
    return [dict(zip(COLUMNS, point, strict=True)) for point in points if not math.isnan(point[2])]

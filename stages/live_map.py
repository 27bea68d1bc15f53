"""The mAP in training's progress bar. No output depends on it, so `train` has no dep on it."""

from yolo.app import paths
from yolo.core.manifest import Snapshot, read_manifest
from yolo.evaluation.validation_curve import snapshot_map


def live_map(snapshot: Snapshot) -> float:
    return snapshot_map(read_manifest(paths.MONITOR), snapshot)[0]

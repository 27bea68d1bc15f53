"""The `evaluate` section of params.yaml."""

from yolo.config.detect import Threshold


class EvaluateParams(Threshold):
    pass

"""From a model file and pictures to detections."""

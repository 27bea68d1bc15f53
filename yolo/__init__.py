"""Cut classes out of a detection dataset, train a YOLO detector on them and score it."""

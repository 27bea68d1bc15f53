"""The usual way to run Darknet's files, with OpenCV 4: CFG WEIGHTS SIZE FOLDER OUTPUT."""

import json
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

THRESHOLD, NMS_IOU = 0.25, 0.4


def detect(network: Any, path: Path, size: int) -> list[list[float]]:
    picture: Any = cv2.imread(str(path))
    network.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, (size, size), swapRB=True))
    rows = np.vstack(network.forward(network.getUnconnectedOutLayersNames()))
    rows = rows[rows[:, 5:].max(axis=1) >= THRESHOLD]
    scores, labels = rows[:, 5:].max(axis=1), rows[:, 5:].argmax(axis=1)
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]]) * (picture.shape[1::-1] * 2)
    kept = cv2.dnn.NMSBoxesBatched(boxes.tolist(), scores, labels.tolist(), THRESHOLD, NMS_IOU)
    return np.column_stack([boxes, scores, labels])[list(kept)].tolist()


def main(cfg: str, weights: str, size: str, folder: str, output: str) -> None:
    network = cv2.dnn.readNet(weights, cfg, "darknet")
    found = {path.name: detect(network, path, int(size)) for path in Path(folder).glob("*.jpg")}
    Path(output).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])

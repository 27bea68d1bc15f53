"""One job for Ultralytics, run by its own interpreter: `python peer_job.py JOB OPTIONS_JSON`.

Only its documented interface is used, and nothing in the product imports this file.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from ultralytics import YOLO, settings

THREADS = int(os.environ["OMP_NUM_THREADS"])


def _every_core(_: object) -> None:
    """Ultralytics leaves one core idle when it picks the CPU."""
    torch.set_num_threads(THREADS)


def train(model: str, clock: str, **options: Any) -> None:
    """`clock` gets the wall and CPU times at the start of training and after each epoch."""
    marks = []

    def mark(_: object) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        marks.append((time.time(), time.process_time()))

    network = YOLO(model)
    network.add_callback("on_train_start", _every_core)
    network.add_callback("on_train_start", mark)
    network.add_callback("on_train_epoch_end", mark)
    network.train(cache="ram", val=False, plots=False, workers=THREADS, exist_ok=True, **options)
    Path(clock).write_text(json.dumps(marks))


def detect(model: str, folder: str, **options: Any) -> None:
    """Beside the model, a JSON file of each picture's rows: four corners, score and label."""
    network = YOLO(model, task="detect")
    network.add_callback("on_predict_start", _every_core)
    results = network.predict(folder, stream=True, verbose=False, **options)
    rows = {Path(result.path).name: result.boxes.data.tolist() for result in results}
    Path(f"{model}.json").write_text(json.dumps(rows))


def detect_in_slices(model: str, picture: str, side: int, **_: Any) -> None:
    """With SAHI's defaults."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    Image.MAX_IMAGE_PIXELS = None
    network = AutoDetectionModel.from_pretrained("ultralytics", model_path=model, device="cpu")
    network.model.add_callback("on_predict_start", _every_core)
    result = get_sliced_prediction(picture, network, slice_height=side, slice_width=side, verbose=0)
    Path(f"{model}.json").write_text(json.dumps(result.to_coco_annotations()))


def export(name: str, **options: Any) -> None:
    """NAME.pt and NAME.onnx, untrained: speed does not depend on the weights."""
    YOLO(f"{name}.yaml").save(f"{name}.pt")
    YOLO(f"{name}.pt").export(format="onnx", **options)


if __name__ == "__main__":
    settings.update({"sync": False, "dvc": False})
    jobs: dict[str, Any] = {"train": train, "detect": detect, "export": export}
    jobs["slice"] = detect_in_slices
    jobs[sys.argv[1]](**json.loads(sys.argv[2]))

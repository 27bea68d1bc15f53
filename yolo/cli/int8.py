"""`yolo-dvc export --int8`: quantising, and measuring what that gains and costs."""

import logging
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from yolo.cli.scoring import read_split, score
from yolo.core.boxes import Array
from yolo.core.manifest import Manifest
from yolo.core.pictures import read_resized
from yolo.core.spec import ModelSpec
from yolo.export.int8 import quantize
from yolo.inference.detector import Detector

CALIBRATION_PICTURES, TIMED_PICTURES, TIMED_ROUNDS = 64, 10, 3


def quantize_and_compare(content: bytes, dataset: Path) -> bytes:
    with TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.onnx") for name in ("float32", "int8")}
        files["float32"].write_bytes(content)
        spec = Detector.load(files["float32"], device="cpu").engine.spec
        train, val = (
            read_split(dataset, s, spec, {}, Path(folder, s))[0] for s in ("train", "val")
        )
        pictures = _sample(train, spec)
        print(f"Calibrating on {len(pictures)} training pictures, and scoring {len(val.files)}")
        # ONNX Runtime advises a step that tracing has done already.
        logging.root.addFilter(lambda record: "pre-processing" not in record.getMessage())
        files["int8"].write_bytes(quantized := quantize(content, pictures))

        detectors = {name: Detector.load(path, device="cpu") for name, path in files.items()}
        times = _milliseconds(detectors, pictures[:TIMED_PICTURES])
        maps = {name: score(one, val)[0].overall.map or 0 for name, one in detectors.items()}
        for name, path in files.items():
            size = path.stat().st_size / 1e6
            print(
                f"{name:8} map {maps[name]:.3f}  {times[name]:6.1f} ms at one thread  {size:.1f} MB"
            )
    print(
        f"int8 runs at {times['float32'] / times['int8']:.2f} times the speed on this processor, "
        f"and changes map by {maps['int8'] - maps['float32']:+.3f}"
    )
    return quantized


def _sample(train: Manifest, spec: ModelSpec) -> list[Array]:
    """As the network sees them; of a picture that it would tile, the middle."""
    pictures, side = [], spec.tile_side
    for index in np.random.default_rng(0).permutation(len(train.files))[:CALIBRATION_PICTURES]:
        pixels, _ = read_resized(
            train.paths[index], lambda size: size if spec.keeps_shape else spec.input_size
        )
        top, left = (max(0, (length - side) // 2) for length in pixels.shape[:2])
        pictures.append(pixels[top : top + side, left : left + side].copy())
    return pictures


def _milliseconds(detectors: dict[str, Detector], pictures: list[Array]) -> dict[str, float]:
    """The median for one picture. They take turns, so that a busy machine slows both."""
    times: dict[str, list[float]] = {name: [] for name in detectors}
    for name, detector in list(detectors.items()) * TIMED_ROUNDS:
        for pixels in pictures:
            start = time.perf_counter()
            detector.engine.run(pixels[None], 0, threaded=False)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: median(values) for name, values in times.items()}

"""Run the model on the scored split."""

from stages.guard import running
from yolo.app import paths
from yolo.app.torch_settings import configure_torch
from yolo.config.fields import MIN_SCORE
from yolo.config.settings import load_settings
from yolo.core.manifest import read_manifest, write_detections
from yolo.inference.predictor import Predictor
from yolo.params import Params


def main(params: Params) -> None:
    configure_torch(load_settings())
    predictor, manifest = Predictor(paths.MODEL, params.detect), read_manifest(paths.VAL)
    print(f"Detecting on {predictor.device}: {len(manifest.files)} images")
    # Down to the lowest score, so that a new threshold needs no new detections.
    detections = predictor.predict(manifest.paths, MIN_SCORE, manifest.source_sizes)
    write_detections(paths.DETECTIONS, manifest.scorable(detections))


if __name__ == "__main__":
    with running("detect") as inputs:
        main(inputs.params)

"""Run the model on the scored split."""

from stages import project
from yolo.data.manifest import read_manifest, write_detections
from yolo.params import Params

MIN_SCORE = 0.001  # low, so that a new threshold needs no new detections


def main(params: Params) -> None:
    from yolo.device import describe_device
    from yolo.inference.predictor import Predictor

    predictor, manifest = Predictor(project.MODEL, params.detect), read_manifest(project.VAL)
    print(f"Detecting on {describe_device(predictor.device)}: {len(manifest.files)} images")
    write_detections(project.DETECTIONS, predictor.predict(manifest.paths, MIN_SCORE))


if __name__ == "__main__":
    project.run(main)

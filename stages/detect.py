"""Run the model on the scored split."""

from stages import project
from yolo.core.manifest import read_manifest, write_detections
from yolo.inference.predictor import Predictor
from yolo.params import MIN_SCORE, Params


def main(params: Params) -> None:
    predictor, manifest = Predictor(project.MODEL, params.detect), read_manifest(project.VAL)
    print(f"Detecting on {predictor.device}: {len(manifest.files)} images")
    # Down to the lowest score, so that a new threshold needs no new detections.
    write_detections(project.DETECTIONS, predictor.predict(manifest.paths, MIN_SCORE))


if __name__ == "__main__":
    project.run(main)

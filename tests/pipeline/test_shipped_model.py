import json
import shutil

import pytest

from tests.pipeline.conftest import Repo
from yolo import Detector


def test_a_copy_of_the_model_has_the_thresholds_and_scores_of_the_pipeline(repo, tmp_path):
    repo.set({"evaluate.threshold": {"cat": 0.002, "dog": 0.5}})
    assert repo.repro() == ["evaluate", "plot", "export"]
    copy = shutil.copy(repo.root / "models/model.onnx", tmp_path)
    assert Detector.load(copy).threshold == {"cat": 0.002, "dog": 0.5}

    output = Repo(tmp_path).run("yolo-dvc", "val", copy, repo.root / "data/photos", "--json")
    scores = json.loads(output[output.index("{\n") :])
    cat, _ = scores.pop("classes")
    reported = json.loads((repo.root / "metrics/detection.json").read_text())
    assert cat["detections"] and scores == pytest.approx(reported, abs=1e-4)

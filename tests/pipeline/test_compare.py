import re
import shutil

from yolo.core.manifest import read_manifest


def compare(repo, *revisions, check=True):
    return repo.run("python", "-m", "yolo", "compare", *revisions, check=check)


def scored_images(repo):
    return len(read_manifest(repo.root / "data/extracted/val").files)


def test_revisions_experiments_and_the_workspace_are_compared(repo):
    repo.run("dvc", "exp", "run", "-n", "low", "-S", "evaluate.threshold=0.002")
    output = compare(repo, "HEAD", "low")
    assert re.search(r"evaluate\.threshold +0\.25 +0\.002\n\n", output)
    for name, value in repo.json("metrics", "show")[""]["data"]["metrics/detection.json"][
        "data"
    ].items():
        shown = "unmeasured" if value is None else f"{value:.3f}"
        assert re.search(rf"\n{name} +\S+ +{shown}\s", output)
    images = scored_images(repo)
    assert (
        f"paired bootstrap over the {images} validation images" in output and "seed noise" in output
    )

    repo.set({"data.val_split": "test"})
    repo.run("dvc", "repro", "evaluate")
    expected = f"scored on different data: {images} and {scored_images(repo)} images, 0 shared"
    output = compare(repo, "low", "workspace")
    assert expected in output and "no verdict" in output and "95% interval" not in output

    assert "neither a Git revision nor" in compare(repo, "HEAD", "nonsense", check=False)
    shutil.rmtree(repo.root / ".dvc/cache")
    assert "not in DVC's cache" in compare(repo, "HEAD", "low", check=False)


def test_an_earlier_model_is_scored_without_training(repo):
    shutil.copy(repo.root / "models/model.safetensors", repo.root / "weights/earlier.safetensors")
    before = repo.outputs()
    repo.set({"model.pretrained": "earlier.safetensors", "train.epochs": 0})
    repo.run("dvc", "repro", "plot")
    assert repo.outputs()["reports/detections.json"] == before["reports/detections.json"]
    assert not repo.json("plots", "show").get("errors")

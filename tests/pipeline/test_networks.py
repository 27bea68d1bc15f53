"""The other networks, through the real `dvc`."""

import re
import shlex

from tests.conftest import ROOT
from tests.darknet_files import CFG, HEADER, darknet_files, floats
from tests.pipeline.conftest import STAGES
from yolo.params import load_params


def documented(model):
    """The manual's first `dvc exp run` line for a model."""
    text = (ROOT / "docs/networks.md").read_text().replace("\\\n", "")
    return shlex.split(re.search(f"^dvc exp run -S model.name={model}.*", text, re.M)[0])


def test_the_documented_line_is_skipnets_recipe_and_runs(repo):
    output = repo.run(*documented("skipnet"), "-S", "train.batch_size=auto")
    assert re.findall(r"Running stage '(\w+)'", output) == STAGES[1:]
    recipe = load_params(repo.root / "params.yaml").train
    assert (recipe.optimizer, recipe.learning_rate, recipe.batch_size) == ("adam", 1e-4, 8)
    assert (recipe.schedule, recipe.weight_decay, recipe.ema) == ("constant", 0, 0)
    assert not any(recipe.augment.model_dump().values())
    assert (repo.root / "metrics/loss.csv").read_text().startswith("epoch,total,box,objectness,cl")


def test_darknet_runs_and_each_of_its_files_reruns_train(repo):
    darknet_files(repo.root / "weights")
    files = [f"-Smodel.{key}=small.{key}" for key in ("cfg", "weights", "names")]
    output = repo.run("dvc", "exp", "run", "-Smodel.name=darknet", "-Strain.epochs=0", *files)
    assert re.findall(r"Running stage '(\w+)'", output) == STAGES[1:]
    assert "<td>taken from model.cfg</td>" in (repo.root / "reports/index.html").read_text()
    assert "weights/small" not in repo.run("git", "log", "--all", "-m", "--name-only")

    for change in (
        {"cfg": CFG.replace("=mish", "=relu")},
        {"weights": HEADER + floats()[:-4] + bytes(4)},
        {"names": "dog\ncat\nbus\nowl\n"},
    ):
        darknet_files(repo.root / "weights", **change)
        assert list(repo.json("status")) == ["train"]
    darknet_files(repo.root / "weights")
    assert repo.json("status") == {}

import os
from pathlib import Path

import pytest

from yolo.data.extract import extract
from yolo.data.manifest import read_manifest
from yolo.data.sources import open_source
from yolo.params import DataParams
from yolo.settings import Settings

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"

for name in [name for name in os.environ if name.startswith("YOLO_")]:
    del os.environ[name]


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real datasets are not beside this checkout")
    return SHARED


class Extraction:
    def __init__(self, source, output, cache, **params):
        params = DataParams(**{"classes": [], "min_area": 0, "image_size": 64, **params})
        with open_source(source, Settings(YOLO_CACHE=cache)) as dataset:
            self.summary = extract(dataset, params, output, workers=2)
        self.output = output
        self.train, self.val = read_manifest(output / "train"), read_manifest(output / "val")

    def files(self, below="."):
        paths = sorted((self.output / below).rglob("*.*"))
        return {path.relative_to(self.output): path.read_bytes() for path in paths}


@pytest.fixture
def extracted(tmp_path_factory):
    """Extract a source into a new folder: every class, no cutoff, 64 pixels, unless told."""
    cache = tmp_path_factory.mktemp("cache")

    def run(source, **params):
        return Extraction(source, tmp_path_factory.mktemp("extracted"), cache, **params)

    run.cache = cache
    return run


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A small extraction of the synthetic sample."""
    folder = tmp_path_factory.mktemp("sample")
    source = folder / "sample.yaml"
    source.write_text("kind: sample\nsplits: {train: 24, val: 12}\n")
    return Extraction(source, folder / "out", folder, min_area=40000, image_size=128)

"""Cut the chosen classes out of the dataset."""

from stages.guard import running
from stages.user_paths import check_input
from yolo.app import paths
from yolo.config.settings import load_settings
from yolo.data.extract import extract
from yolo.data.sources import open_source
from yolo.params import Params


def main(params: Params) -> None:
    settings = load_settings()
    with open_source(check_input("data.source", params.data.source), settings) as dataset:
        summary = extract(dataset, params.data, paths.EXTRACTED, settings.workers)
    paths.DATA_SUMMARY.write_text(summary.to_json(), encoding="utf-8")
    print(summary)


if __name__ == "__main__":
    with running("extract") as inputs:
        main(inputs.params)

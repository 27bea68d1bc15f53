"""Cut the chosen classes out of the dataset."""

from stages import project
from stages.inputs import check_input
from yolo.config.settings import load_settings
from yolo.data.extract import extract
from yolo.data.sources import open_source
from yolo.params import Params


def main(params: Params) -> None:
    settings = load_settings()
    with open_source(check_input("data.source", params.data.source), settings) as dataset:
        summary = extract(dataset, params.data, project.EXTRACTED, settings.workers)
    project.DATA_SUMMARY.write_text(summary.to_json(), encoding="utf-8")
    print(summary)


if __name__ == "__main__":
    project.run(main)

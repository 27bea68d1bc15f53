"""Train the detector on the extracted images."""

from stages import project
from stages.inputs import check_input
from yolo.data.manifest import read_manifest
from yolo.params import Params
from yolo.settings import load_settings
from yolo.tables import write_csv
from yolo.training.reach import describe_reach


def main(params: Params) -> None:
    check_input("model.files", params.model.files)
    manifest = read_manifest(project.TRAIN)
    print(describe_reach(manifest.truth.objects, manifest.image_size, params.model))

    # torch takes seconds to import, which a mistake in the params should not wait for.
    from yolo.models.file import save_model
    from yolo.training.loop import train

    model, losses = train(manifest, params.model, params.train, load_settings())
    save_model(model, project.MODEL)
    write_csv(project.LOSS, losses)


if __name__ == "__main__":
    project.run(main)

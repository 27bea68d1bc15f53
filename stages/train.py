"""Train the detector on the extracted images."""

from stages import project
from stages.inputs import check_input
from yolo.data.manifest import read_manifest
from yolo.params import Params
from yolo.settings import load_settings
from yolo.tables import write_csv


def main(params: Params) -> None:
    check_input("model.files", params.model.files)
    manifest, monitored = read_manifest(project.TRAIN), read_manifest(project.MONITOR)
    settings = load_settings()

    # torch takes seconds to import, which a mistake in the params should not wait for.
    from yolo.training import team

    if team.needs_launch(settings):
        return team.launch("stages.train", settings)

    from yolo.models.file import save_model
    from yolo.training import monitor
    from yolo.training.checkpoint import Checkpoint
    from yolo.training.loop import HISTORY_COLUMNS, train

    with (
        team.joined(settings) as settings,
        Checkpoint(project.CHECKPOINTS, settings.checkpoint_seconds) as checkpoint,
    ):
        model, history = train(
            manifest, monitored, params.model, params.train, settings, checkpoint
        )
        if team.is_writer():
            save_model(model, project.MODEL)
            write_csv(project.LOSS, history.losses, HISTORY_COLUMNS)
            write_csv(project.VALIDATION, history.validation, monitor.COLUMNS)


if __name__ == "__main__":
    project.run(main)

"""Train the detector on the extracted images."""

from stages.advice import advise
from stages.guard import Inputs, running
from stages.live_map import live_map
from stages.user_paths import check_input
from yolo.app import paths
from yolo.config.settings import load_settings
from yolo.core.manifest import read_manifest, write_snapshots
from yolo.utils.tables import write_csv


def main(inputs: Inputs) -> None:
    params = inputs.params
    check_input("model.files", params.model.files)
    manifest, settings = read_manifest(paths.TRAIN), load_settings()

    # torch takes seconds to import, which a mistake in the params should not wait for.
    from yolo.training import distributed

    if distributed.needs_launch(settings):
        return distributed.launch("stages.train", settings)

    advise(manifest, params.model, params.train)

    from yolo.app.torch_settings import configure_torch
    from yolo.models.file import save_model
    from yolo.training.checkpoint import Checkpoint
    from yolo.training.loop import HISTORY_COLUMNS, Validation, train

    configure_torch(settings)
    validation = Validation(sorted(paths.MONITOR.glob("*.jpg")), live_map)
    with (
        distributed.process_group(settings) as settings,
        Checkpoint(paths.CHECKPOINTS, settings.checkpoint_seconds, inputs) as checkpoint,
    ):
        model, history = train(
            manifest, validation, params.model, params.train, settings, checkpoint
        )
        if distributed.is_main_process():
            inputs.check()  # while the checkpoint still holds the finished run
            save_model(model, paths.MODEL)
            write_csv(paths.LOSS, history.losses, HISTORY_COLUMNS)
            write_snapshots(paths.SNAPSHOTS, history.snapshots)


if __name__ == "__main__":
    with running("train") as inputs:
        main(inputs)

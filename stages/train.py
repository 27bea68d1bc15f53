"""Train the detector on the extracted images."""

from stages import project
from stages.inputs import check_input
from yolo.config.settings import load_settings
from yolo.core.manifest import Snapshot, read_manifest, write_snapshots
from yolo.params import Params
from yolo.utils.tables import write_csv


def main(params: Params) -> None:
    check_input("model.files", params.model.files)
    manifest, settings = read_manifest(project.TRAIN), load_settings()

    # torch takes seconds to import, which a mistake in the params should not wait for.
    from yolo.training import distributed

    if distributed.needs_launch(settings):
        return distributed.launch("stages.train", settings)

    from yolo.models.file import save_model
    from yolo.training.checkpoint import Checkpoint
    from yolo.training.loop import HISTORY_COLUMNS, Validation, train

    validation = Validation(sorted(project.MONITOR.glob("*.jpg")), _live_map)

    with (
        distributed.process_group(settings) as settings,
        Checkpoint(project.CHECKPOINTS, settings.checkpoint_seconds) as checkpoint,
    ):
        model, history = train(
            manifest, validation, params.model, params.train, settings, checkpoint
        )
        if distributed.is_main_process():
            save_model(model, project.MODEL)
            write_csv(project.LOSS, history.losses, HISTORY_COLUMNS)
            write_snapshots(project.SNAPSHOTS, history.snapshots)


def _live_map(snapshot: Snapshot) -> float:
    """For the progress bar. No output depends on it, so dvc.yaml lists nothing that it reads."""
    from yolo.evaluation.validation_curve import snapshot_map

    return snapshot_map(read_manifest(project.MONITOR).truth, snapshot)[0]


if __name__ == "__main__":
    project.run(main)

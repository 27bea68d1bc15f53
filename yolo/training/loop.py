"""The training loop."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from tqdm import tqdm

from yolo.config.settings import Settings
from yolo.core.manifest import Manifest, Snapshot, manifest_path
from yolo.errors import UserError
from yolo.models.batch import LOSS_PARTS
from yolo.models.device import describe_device, prepare_device, training_precision
from yolo.models.network import Network
from yolo.params import ModelParams, TrainParams
from yolo.training import distributed
from yolo.training.batches import Batches
from yolo.training.checkpoint import Checkpoint, describe_run
from yolo.training.monitor import Monitor
from yolo.training.start import starting_model
from yolo.training.trainer import Trainer

HISTORY_COLUMNS = ("epoch", "total", *LOSS_PARTS)


class History(NamedTuple):
    losses: list[dict[str, float]]  # each epoch's means, under HISTORY_COLUMNS
    snapshots: list[Snapshot]


class Validation(NamedTuple):
    paths: list[Path]
    score: Callable[[Snapshot], float]  # for the progress bar alone


def train(
    manifest: Manifest,
    validation: Validation,
    model_params: ModelParams,
    params: TrainParams,
    settings: Settings,
    checkpoint: Checkpoint,
) -> tuple[Network, History]:
    """The model does not depend on `validation`, which is only logged."""
    if (
        params.batch_size % distributed.world_size()
        or params.batch_size < 2 * distributed.world_size()
    ):
        raise UserError(
            f"train.batch_size: {params.batch_size} is the batch of all {distributed.world_size()} processes, "
            "so it must divide among them, with 2 images or more for each"
        )
    device = prepare_device(settings)
    torch.manual_seed(params.seed)
    model = starting_model(manifest, model_params, params)
    if description := model.describe():
        print(description)
    if not params.epochs:
        return model.eval(), History([], [])
    print(model.describe_reach(manifest.truth.objects))
    if model.spec.is_pretrained:
        model.backbone.eval()  # a few hundred images would only disturb its statistics
        model.freeze(params.frozen_stride)  # the layers on the largest maps are the slowest

    try:
        files = [manifest_path(manifest.folder), *manifest.paths, *validation.paths]
        run = describe_run(files, model.spec, model_params, params)
        history = _fit(model.on(device), manifest, validation, params, settings, checkpoint, run)
    except torch.OutOfMemoryError:
        raise UserError(
            f"{describe_device(device)} is out of memory: lower train.batch_size "
            f"(now {params.batch_size}) or data.image_size, or set YOLO_IMAGE_MEMORY_GB=0"
        ) from None
    _require_finite(all(t.isfinite().all() for t in model.state_dict().values()), params.epochs)
    return model.eval(), history


def _fit(
    model: Network,
    manifest: Manifest,
    validation: Validation,
    params: TrainParams,
    settings: Settings,
    checkpoint: Checkpoint,
    run: bytes,
) -> History:
    device, quiet = model.mean.device, not distributed.is_main_process()
    precision = training_precision(device, model.gains_from_bfloat16, settings)
    batches = Batches(manifest, model, params, settings)
    trainer = Trainer(model, params, batches.sampler, precision)
    steps = trainer.epoch_steps * params.epochs
    own_batch = params.batch_size // distributed.world_size()
    monitor = Monitor(
        validation.paths, params.epochs, trainer.epoch_steps, own_batch, settings.workers
    )
    machine = f"{describe_device(device)} in {str(precision).removeprefix('torch.')}"
    machine += f", {distributed.world_size()} processes" * (distributed.world_size() > 1)
    machine += ", not repeatably" * (not settings.deterministic)

    if saved := checkpoint.open(run, machine, device):
        # Optimisers make their state, and DistributedDataParallel settles the order of its sums,
        # in a first step. All that it learns is overwritten.
        trainer.step(next(batches.from_step(0)))
        trainer.restore(saved)
        monitor.table = saved["validation"]
    first = trainer.steps_done
    kept = "streamed from disk" if batches.images.streams else "held in memory"
    resuming = f". Resuming after step {first} of {steps}" * (first > 0)
    print(f"Training on {machine}: {len(manifest.files)} images, {kept}{resuming}", flush=True)
    if drawn := batches.sampler.background_count:
        backgrounds = int((manifest.object_counts == 0).sum())
        print(f"An epoch draws {drawn} of the {backgrounds} backgrounds, the hardest most often.")

    start, monitoring, shown = time.perf_counter(), 0.0, {}
    with tqdm(total=steps, initial=first, unit="step", mininterval=1, disable=quiet) as progress:
        for batch in batches.from_step(first):
            trainer.step(batch)
            progress.update()
            epoch, steps_into_next = divmod(trainer.steps_done, trainer.epoch_steps)
            if not steps_into_next:
                losses = trainer.losses[epoch - 1].tolist()
                _require_finite(math.isfinite(sum(losses)), epoch)
                progress.set_description(f"epoch {epoch}/{params.epochs}", refresh=False)
                shown["loss"] = sum(losses)
            if trainer.steps_done in monitor.steps and not quiet:
                paused = time.perf_counter()
                with trainer.evaluating() as averaged:
                    shown["val_map"] = validation.score(
                        monitor.detect(averaged, trainer.steps_done)
                    )
                monitoring += time.perf_counter() - paused
            progress.set_postfix(shown, refresh=False)
            if checkpoint.is_due:
                checkpoint.save(trainer.state() | {"validation": monitor.table})
    seconds = time.perf_counter() - start
    print(f"{steps - first} steps took {seconds:.2f} s, with {monitoring:.2f} s of validation")
    trainer.average.swap()
    rows = ([epoch, sum(parts), *parts] for epoch, parts in enumerate(trainer.losses.tolist(), 1))
    return History(
        [dict(zip(HISTORY_COLUMNS, row, strict=True)) for row in rows],
        [monitor.snapshot(step) for step in monitor.steps],
    )


def _require_finite(finite: bool, epoch: int) -> None:
    if not finite:
        raise UserError(f"the loss is not finite in epoch {epoch}: lower train.learning_rate")

"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from yolo.config.model import ModelParams
from yolo.config.settings import Settings
from yolo.config.train import TrainParams
from yolo.core.manifest import Manifest, Snapshot, manifest_path
from yolo.errors import UserError
from yolo.models.batch import LOSS_PARTS
from yolo.models.device import choose_device, describe_device, training_precision
from yolo.models.network import Network
from yolo.training import distributed
from yolo.training.batches import Batches
from yolo.training.checkpoint import Checkpoint, run_digest
from yolo.training.depthwise import fast_depthwise
from yolo.training.forecast import Forecast
from yolo.training.monitor import Monitor
from yolo.training.regions import as_seen_by
from yolo.training.start import starting_model, training_mode
from yolo.training.trainer import Trainer
from yolo.utils.progress import progress_bar

HISTORY_COLUMNS = ("epoch", "total", *LOSS_PARTS)

logger = logging.getLogger(__name__)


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
    """The model does not depend on `validation`. This seeds torch's global generator."""
    processes, device = distributed.world_size(), choose_device(settings)
    if params.batch_size % processes or params.batch_size < 2 * processes:
        raise UserError(
            f"train.batch_size: {params.batch_size} is the batch of all {processes} processes, "
            "so it must divide among them, with 2 images or more for each"
        )
    torch.manual_seed(params.seed)
    model = starting_model(manifest, model_params, params)
    if description := model.describe():
        logger.info(description)
    if params.epochs == 0:
        return model.eval(), History([], [])
    manifest = as_seen_by(model.spec, manifest)
    logger.info(model.describe_reach(manifest.truth.objects))

    data = [manifest_path(manifest.folder), *manifest.paths, *validation.paths]
    digest = run_digest(data, model, params)
    try:
        with training_mode(model, params, device), fast_depthwise(model):
            run = _Run(model, manifest, validation, params, settings)
            run.resume(checkpoint, digest)
            history = run.finish(checkpoint)
    except torch.OutOfMemoryError:
        raise UserError(
            f"{describe_device(device)} is out of memory: lower train.batch_size "
            f"(now {params.batch_size}), or train.crop_size"
        ) from None
    is_finite = all(tensor.isfinite().all() for tensor in model.state_dict().values())
    _require_finite(is_finite, len(history.losses))
    return model.eval(), history


class _Run:
    def __init__(
        self,
        model: Network,
        manifest: Manifest,
        validation: Validation,
        params: TrainParams,
        settings: Settings,
    ) -> None:
        self.manifest, self.params, self.score = manifest, params, validation.score
        precision = training_precision(model.device, model.gains_from_bfloat16, settings)
        self.machine = _describe_machine(model.device, precision, settings)
        self.batches = Batches(manifest, model, params, settings)
        self.epochs = self.batches.epochs
        self.trainer = Trainer(model, params, self.batches.sampler, self.epochs, precision)
        self.steps = self.trainer.steps
        own_batch = params.batch_size // distributed.world_size()
        self.monitor = Monitor(
            validation.paths,
            model.spec,
            self.epochs,
            self.trainer.epoch_steps,
            own_batch,
            settings.workers,
        )

    def resume(self, checkpoint: Checkpoint, digest: bytes) -> None:
        if saved := checkpoint.open(digest, self.machine, self.trainer.device):
            # Optimisers make their state, and DistributedDataParallel settles the order of its
            # sums, in a first step. All that it learns is overwritten.
            self.trainer.step(next(self.batches.from_step(0)))
            self.trainer.restore(saved)
            self.monitor.table = saved["snapshots"]

    def finish(self, checkpoint: Checkpoint) -> History:
        trainer, monitor, first = self.trainer, self.monitor, self.trainer.steps_done
        self._log_start()
        forecast = Forecast(self.batches.sizes, trainer.epoch_steps, first)
        start, validating, shown = time.perf_counter(), 0.0, {}
        with progress_bar(total=self.steps, initial=first, unit="step", mininterval=1) as bar:
            for batch in self.batches.from_step(first):
                trainer.step(batch)
                if expected := forecast.step():
                    bar.clear()
                    logger.info(f"Training will take about {expected}")
                step = trainer.steps_done
                epoch, steps_into_next = divmod(step, trainer.epoch_steps)
                if not steps_into_next:
                    shown["loss"] = float(trainer.losses[epoch - 1].sum())
                    _require_finite(math.isfinite(shown["loss"]), epoch)
                    bar.set_description(f"epoch {epoch}/{self.epochs}", refresh=False)
                if step in monitor.steps and distributed.is_main_process():
                    paused = time.perf_counter()
                    with trainer.evaluating() as averaged:
                        shown["val_map"] = self.score(monitor.detect(averaged, step))
                    validating += time.perf_counter() - paused
                bar.set_postfix(shown, refresh=False)
                bar.update()
                # After the last step too, so that a failure from here on costs no training.
                if checkpoint.is_due or step == self.steps:
                    checkpoint.save(self._state())
        seconds = time.perf_counter() - start
        logger.info(
            f"{self.steps - first} steps took {seconds:.2f} s, {validating:.2f} s on validation"
        )
        trainer.ema.swap()
        losses = [
            dict(zip(HISTORY_COLUMNS, [epoch, sum(parts), *parts], strict=True))
            for epoch, parts in enumerate(trainer.losses.tolist(), 1)
        ]
        return History(losses, [monitor.snapshot(step) for step in monitor.steps])

    def _state(self) -> dict[str, Tensor]:
        return self.trainer.state() | {"snapshots": self.monitor.table}

    def _log_start(self) -> None:
        params, first = self.params, self.trainer.steps_done
        images, held = len(self.manifest.files), self.batches.images.held
        kept = "held in memory" if held == images else f"{images - held} streamed from disk"
        resuming = f". Resuming after step {first} of {self.steps}" if first else ""
        logger.info(f"Training on {self.machine}: {images} images, {kept}{resuming}")
        logger.info(
            f"{self.epochs} epochs in batches of {params.batch_size}, with {params.optimizer} at "
            f"learning rate {params.learning_rate:g} and weight decay {params.weight_decay:g}"
        )
        spec, sampler = self.trainer.model.spec, self.batches.sampler
        kind = "crops" if len(self.batches.regions.images) > images else "pictures"
        size = "{} x {}".format(*spec.input_size)
        logger.info(f"{self.steps} steps: an epoch is {sampler.epoch_images} {kind} of {size}")
        if params.crop_size and not spec.keeps_shape:
            logger.info("This network stretches whole pictures, so train.crop_size does not apply")
        if drawn := sampler.background_count:
            total = sampler.background_total
            logger.info(f"An epoch draws {drawn} of {total} backgrounds, the hardest most often")


def _describe_machine(device: torch.device, precision: torch.dtype, settings: Settings) -> str:
    parts = [f"{describe_device(device)} in {str(precision).removeprefix('torch.')}"]
    if (processes := distributed.world_size()) > 1:
        parts.append(f"{processes} processes")
    if not settings.deterministic:
        parts.append("not deterministic")
    return ", ".join(parts)


def _require_finite(finite: bool, epoch: int) -> None:
    if not finite:
        raise UserError(f"the loss is not finite in epoch {epoch}: lower train.learning_rate")

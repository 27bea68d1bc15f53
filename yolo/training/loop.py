"""The training loop."""

import math

import torch
from torch import Tensor
from tqdm import tqdm

from yolo.anchors import build_grids
from yolo.boxes import sizes
from yolo.data.manifest import Manifest
from yolo.device import describe_device, prepare_device, training_precision
from yolo.errors import UserError
from yolo.models.detector import Detector
from yolo.models.slots import Slots
from yolo.params import ModelParams, TrainParams
from yolo.settings import Settings
from yolo.training.augment import augment
from yolo.training.images import ImageStore
from yolo.training.loss import LOSS_PARTS, detection_loss
from yolo.training.optimise import WeightAverage, build_optimizer, epoch_sizes, rate_factor
from yolo.training.start import settle_backbone, starting_model
from yolo.training.targets import Targets, TargetStore


class Trainer:
    """One step at a time. Nothing in a step makes the host wait for the device."""

    def __init__(
        self, model: Detector, params: TrainParams, steps: int, precision: torch.dtype
    ) -> None:
        self.model, self.params, self.precision = model, params, precision
        self.device = model.mean.device
        self.optimizer = build_optimizer(model, params)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, lambda step: rate_factor(step, steps, params)
        )
        self.scaler = torch.GradScaler(self.device.type, enabled=precision == torch.float16)
        self.average = WeightAverage(model, params.ema)

    def step(self, images: Tensor, targets: Targets, slots: Slots) -> Tensor:
        images, targets = augment(images, targets, slots.image_size, self.params.augment)
        with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
            outputs = self.model(images.contiguous(memory_format=torch.channels_last))
        parts = detection_loss(outputs, targets, slots)
        self.scaler.scale(parts.sum()).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.average.update()
        return parts.detach()


def train(
    manifest: Manifest, model_params: ModelParams, params: TrainParams, settings: Settings
) -> tuple[Detector, list[dict[str, float]]]:
    """The trained model, and each epoch's mean losses."""
    device = prepare_device(settings)
    torch.manual_seed(params.seed)
    box_sizes = sizes(manifest.truth.objects.boxes)
    grids = build_grids(model_params.grid_size, model_params.anchors, box_sizes)
    model = starting_model(manifest, model_params, grids)
    if model_params.pretrained:
        settle_backbone(model, params.frozen_stride)
        model.backbone.speed_up_for(device)

    count = len(manifest.files)
    steps = math.ceil(count / params.batch_size)
    precision = training_precision(device, model_params.backbone, settings)
    trainer = Trainer(model.on(device), params, steps * params.epochs, precision)
    images, targets = ImageStore(manifest, device, settings), TargetStore(manifest, device)
    print(
        f"Training on {describe_device(device)} in {str(precision).removeprefix('torch.')}: "
        f"{count} images, {'streamed from disk' if images.streams else 'held in memory'}",
        flush=True,
    )

    history = []
    with tqdm(total=steps * params.epochs, unit="step", mininterval=1) as progress:
        for epoch, size in enumerate(epoch_sizes(model.spec, box_sizes, params), 1):
            slots = Slots(grids, size, device)
            # The last batch is filled from the first, so that every step has one shape.
            places = torch.arange(steps * params.batch_size) % count
            order = torch.randperm(count)[places].view(steps, -1).to(device)
            total = torch.zeros(len(LOSS_PARTS), device=device)
            for positions, batch in zip(order, images.batches(order), strict=True):
                total += trainer.step(batch, targets[positions], slots)
                progress.update()

            losses = dict(zip(LOSS_PARTS, (total / steps).tolist(), strict=True))
            _require_finite(math.isfinite(sum(losses.values())), epoch)
            history.append({"epoch": epoch, "total": sum(losses.values()), **losses})
            progress.set_description(f"epoch {epoch}/{params.epochs}", refresh=False)
            progress.set_postfix(losses, refresh=False)

    trainer.average.apply()
    _require_finite(all(t.isfinite().all() for t in model.state_dict().values()), params.epochs)
    return model.eval(), history


def _require_finite(finite: bool, epoch: int) -> None:
    if not finite:
        raise UserError(f"the loss is not finite in epoch {epoch}: lower train.learning_rate")

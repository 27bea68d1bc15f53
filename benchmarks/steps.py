"""Training steps on their own, as a GPU takes them: no validation, checkpoint or CPU shortcut."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from yolo.config.settings import Settings
from yolo.core.manifest import Manifest, read_manifest
from yolo.data.extract import extract
from yolo.data.sources import open_source
from yolo.models.device import choose_device, training_precision
from yolo.params import Params
from yolo.training.batches import Batch, Batches
from yolo.training.regions import as_seen_by
from yolo.training.start import starting_model, training_mode
from yolo.training.trainer import Trainer


def generated_images(folder: Path, count: int, settings: Settings) -> Manifest:
    """The synthetic sample's, at the default params."""
    source = folder / "sample.yaml"
    source.write_text(f"kind: sample\nsplits: {{train: {count}, val: 12}}\n")
    with open_source(source, settings) as dataset:
        extract(dataset, Params().data, folder / "extracted", settings.workers)
    return read_manifest(folder / "extracted" / "train")


@contextmanager
def training_steps(
    manifest: Manifest, params: Params, settings: Settings
) -> Iterator[tuple[Trainer, Iterator[Batch]]]:
    torch.manual_seed(params.train.seed)
    model, device = starting_model(manifest, params.model, params.train), choose_device(settings)
    with training_mode(model, params.train, device):
        batches = Batches(as_seen_by(model.spec, manifest), model, params.train, settings)
        precision = training_precision(device, True, settings)
        trainer = Trainer(model, params.train, batches.sampler, batches.epochs, precision)
        yield trainer, batches.from_step(0)

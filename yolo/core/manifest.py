"""An extracted split, and detections on it, in COCO's JSON forms.

Image and category ids are positions counted from 1, because pycocotools misreads id 0.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from yolo.core.boxes import Array, Detections, Size, Truth, from_coco, to_coco
from yolo.core.scaling import Scaling

DECIMALS = 3
MONITOR = "monitor"  # the sample of `val` that training watches


class _Info(msgspec.Struct):
    description: str
    synthetic: bool
    scaling: dict[str, float] = {}  # none before 0.5.0, whose images were square


class _Image(msgspec.Struct, gc=False, omit_defaults=True):
    id: int
    file_name: str
    width: int
    height: int
    source_name: str
    source_size: Size = (0, 0)
    source_hash: str = ""
    not_exhaustive_category_ids: tuple[int, ...] = ()  # LVIS's name for the unlabelled classes


class _Category(msgspec.Struct, omit_defaults=True):
    id: int
    name: str
    merged_from: list[str] = []


class _Box(msgspec.Struct, gc=False):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]


class _Annotation(_Box, gc=False):
    id: int
    area: float
    iscrowd: int


class _Result(_Box, gc=False):
    score: float


class _Snapshot(msgspec.Struct):
    epoch: float
    images: int
    detections: list[_Result]


class _Instances(msgspec.Struct):
    info: _Info
    licenses: list[str]
    categories: list[_Category]
    images: list[_Image]
    annotations: list[_Annotation]


@dataclass(frozen=True)
class Manifest:
    folder: Path
    classes: list[str]
    scaling: Scaling  # how the images came from the dataset's
    files: list[str]
    sizes: Array  # [N, 2] of width and height
    source_names: list[str]  # what the dataset calls each image
    source_sizes: Array
    truth: Truth
    synthetic: bool
    # [N, classes]: true where nobody labelled the class, so the image may hold one without a box.
    unlabelled: Array = field(default_factory=lambda: np.zeros(0, dtype=bool))
    source_hashes: list[str] = field(default_factory=list)  # of the files; none before 0.6.0
    merged_from: dict[str, list[str]] = field(default_factory=dict)  # the dataset's names, by class

    def __post_init__(self) -> None:
        if not self.unlabelled.any():
            shape = len(self.files), len(self.classes)
            object.__setattr__(self, "unlabelled", np.zeros(shape, dtype=bool))

    def scorable(self, detections: Detections) -> Detections:
        """Without those of a class that is unlabelled in their image: neither hits nor errors."""
        return detections[~self.unlabelled[detections.images, detections.labels]]

    @property
    def paths(self) -> list[Path]:
        return [self.folder / file for file in self.files]

    @property
    def object_counts(self) -> Array:
        """For each image; 0 for a background."""
        return np.bincount(self.truth.objects.images, minlength=len(self.files))


class Snapshot(NamedTuple):
    """What a model found during its training."""

    epoch: float
    images: int  # it ran on this many of a manifest's images, from the first
    detections: Detections


def manifest_path(folder: Path) -> Path:
    """The monitor's labels lie beside its images, since training depends on the images alone."""
    return (folder.parent if folder.name == MONITOR else folder) / f"instances_{folder.name}.json"


def write_manifest(manifest: Manifest, areas: Array) -> None:
    truth = manifest.truth
    sources = manifest.source_names, manifest.source_sizes.tolist()
    hashes = manifest.source_hashes or [""] * len(manifest.files)
    unlabelled = [tuple((np.flatnonzero(row) + 1).tolist()) for row in manifest.unlabelled]
    images = zip(
        manifest.files, *manifest.sizes.T.tolist(), *sources, hashes, unlabelled, strict=True
    )
    entries = zip(
        _coco_fields(truth), areas.round(DECIMALS).tolist(), truth.crowds.tolist(), strict=True
    )
    instances = _Instances(
        info=_Info("Extracted by yolo-dvc", manifest.synthetic, manifest.scaling.model_dump()),
        licenses=[],
        categories=[
            _Category(id, name, manifest.merged_from.get(name, []))
            for id, name in enumerate(manifest.classes, 1)
        ],
        images=[_Image(id, *image) for id, image in enumerate(images, 1)],
        annotations=[
            _Annotation(*box, id, area, int(crowd))
            for id, (box, area, crowd) in enumerate(entries, 1)
        ],
    )
    manifest_path(manifest.folder).write_bytes(msgspec.json.encode(instances))


def read_manifest(folder: Path) -> Manifest:
    instances = msgspec.json.decode(manifest_path(folder).read_bytes(), type=_Instances)
    crowds = np.array([entry.iscrowd for entry in instances.annotations], dtype=bool)
    images, categories = instances.images, instances.categories
    unlabelled = np.zeros((len(images), len(categories)), dtype=bool)
    for row, image in zip(unlabelled, images, strict=True):
        if image.not_exhaustive_category_ids:
            row[np.subtract(image.not_exhaustive_category_ids, 1)] = True
    return Manifest(
        folder=folder,
        classes=[category.name for category in categories],
        scaling=Scaling.model_validate(instances.info.scaling or {"image_size": images[0].width}),
        files=[image.file_name for image in images],
        sizes=np.array([(image.width, image.height) for image in images], int).reshape(-1, 2),
        source_names=[image.source_name for image in images],
        source_sizes=np.array([image.source_size for image in images], int).reshape(-1, 2),
        truth=Truth(*_columns(instances.annotations), crowds),
        synthetic=instances.info.synthetic,
        unlabelled=unlabelled,
        source_hashes=[image.source_hash for image in images if image.source_hash],
        merged_from={one.name: one.merged_from for one in categories if one.merged_from},
    )


def write_detections(path: Path, detections: Detections) -> None:
    path.write_bytes(msgspec.json.encode(_results(detections)))


def read_detections(path: Path) -> Detections:
    return _detections(msgspec.json.decode(path.read_bytes(), type=list[_Result]))


def write_snapshots(path: Path, snapshots: list[Snapshot]) -> None:
    stored = [_Snapshot(epoch, images, _results(found)) for epoch, images, found in snapshots]
    path.write_bytes(msgspec.json.encode(stored))


def read_snapshots(path: Path) -> list[Snapshot]:
    stored = msgspec.json.decode(path.read_bytes(), type=list[_Snapshot])
    return [Snapshot(one.epoch, one.images, _detections(one.detections)) for one in stored]


def _results(detections: Detections) -> list[_Result]:
    pairs = zip(_coco_fields(detections), detections.scores.round(6).tolist(), strict=True)
    return [_Result(*box, score) for box, score in pairs]


def _detections(results: list[_Result]) -> Detections:
    detections = Detections(*_columns(results), np.array([entry.score for entry in results]))
    return detections[np.lexsort((-detections.scores, detections.images))]


def _coco_fields(
    table: Truth | Detections,
) -> list[tuple[int, int, tuple[float, float, float, float]]]:
    ids = (table.images + 1).tolist(), (table.labels + 1).tolist()
    return list(zip(*ids, to_coco(table.boxes).round(DECIMALS).tolist(), strict=True))


def _columns(entries: list[_Annotation] | list[_Result]) -> tuple[Array, Array, Array]:
    return (
        np.array([entry.image_id - 1 for entry in entries], dtype=np.int64),
        np.array([entry.category_id - 1 for entry in entries], dtype=np.int64),
        from_coco([entry.bbox for entry in entries]),
    )

"""Scoring a detector on a labelled folder by the pipeline's own steps, for `val` and `export`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from yolo.config.data import DataParams
from yolo.config.detect import thresholds_by_label
from yolo.config.fields import MIN_SCORE
from yolo.config.schema import validate
from yolo.config.settings import load_settings
from yolo.core.boxes import Detections
from yolo.core.manifest import Manifest, manifest_path, read_manifest
from yolo.core.scaling import Scaling
from yolo.core.spec import ModelSpec
from yolo.data.extract import extract_split
from yolo.data.folder.read import read_folder
from yolo.data.summary import Summary
from yolo.errors import UserError, listing
from yolo.evaluation.evaluate import evaluate
from yolo.evaluation.results import Evaluation
from yolo.inference.detector import Detector
from yolo.inference.predictor import detection_table
from yolo.utils.text import name_key

EXTRACTED = b'{"info":{"description":"Extracted by yolo-dvc"'  # how our own manifests start
EVERYTHING = {"min_area": 0, "backgrounds": 1e9}


def read_split(
    folder: Path, split: str | None, spec: ModelSpec, changes: dict[str, object], work: Path
) -> tuple[Manifest, Summary | None, DataParams]:
    """As the pipeline has extracted it, or else extracted into `work`, with that one's account."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder; name the dataset's whole folder, unpacked")
    scaling = spec.scaling or Scaling(image_size=spec.image_size)
    given = {"source": str(folder.resolve()), "val_split": split or "val"} | EVERYTHING
    given |= {"image_size": max(64, scaling.image_size), "min_scale": scaling.min_scale}
    for place in (folder.resolve(), folder / (split or "val")):
        if not changes and _is_extracted(place):
            manifest = read_manifest(place)
            if set(manifest.classes) <= set(spec.classes):
                return (
                    manifest,
                    None,
                    validate(DataParams, given | {"classes": manifest.classes}, folder),
                )

    dataset = read_folder(folder)
    known = set(map(name_key, dataset.classes))
    merge = {
        name: present
        for name, members in spec.merged_from.items()
        if (present := [member for member in members if name_key(member) in known])
    }
    shared = [name for name in spec.classes if name_key(name) in known or name in merge]
    params = validate(DataParams, given | {"classes": shared} | changes, "--set-param")
    if "merge" not in changes:
        merge = {name: members for name, members in merge.items() if name in params.classes}
        params = params.model_copy(update={"merge": merge})
    if not params.classes or not set(params.classes) <= set(spec.classes):
        raise UserError(
            f"the model's classes are {listing(spec.classes)}, but those to score are "
            + listing(params.classes or dict.fromkeys(dataset.classes))
        )
    if unscored := [name for name in spec.classes if name not in params.classes]:
        dataset.notes.append(f"Not labelled here, so not scored: {listing(unscored)}.")
    used = set(map(name_key, chain(spec.classes, *params.merge.values())))
    if others := [name for name in dict.fromkeys(dataset.classes) if name_key(name) not in used]:
        dataset.notes.append(f"No class of the model, so not scored: {listing(others)}.")
    target = work / "pictures"
    summary = extract_split(dataset, split, params, scaling, target, load_settings().workers)
    return read_manifest(target), summary, params


def score(detector: Detector, manifest: Manifest) -> tuple[Evaluation, Detections]:
    found = detection_table(detector, manifest.paths, MIN_SCORE, manifest.source_sizes)
    positions = {name: label for label, name in enumerate(manifest.classes)}
    labels = np.array([positions.get(name, -1) for name in detector.classes])[found.labels]
    detections = manifest.scorable(replace(found, labels=labels)[labels >= 0])
    threshold = detector.threshold
    if not isinstance(threshold, int | float):
        by_class = zip(
            detector.classes, thresholds_by_label(threshold, detector.classes), strict=True
        )
        threshold = {name: value for name, value in by_class if name in positions}
    return evaluate(manifest, detections, threshold), detections


def _is_extracted(folder: Path) -> bool:
    if not (path := manifest_path(folder)).is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(EXTRACTED)) == EXTRACTED

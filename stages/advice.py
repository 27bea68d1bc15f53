"""Saying when the params are far from the plan. No output depends on it, so it is no dep."""

import logging
from dataclasses import replace

import numpy as np

from yolo.config.model import ModelParams
from yolo.config.train import TrainParams
from yolo.core.manifest import Manifest
from yolo.planner import plan, scales_of
from yolo.presets import preset_behind

FAR_SCALE, FAR_GRID, FAR_COST = 1.4, 3.5, 3  # factors
MAIN_KEYS = "data.image_size", "data.min_scale", "model.grid_size", "train.crop_size"

logger = logging.getLogger("yolo.plan")


def advise(train: Manifest, model: ModelParams, recipe: TrainParams) -> None:
    if not model.keeps_shape or recipe.epochs == 0 or train.synthetic:
        return
    objects, scales = train.truth.objects, scales_of(train.scaling, train.source_sizes)
    original = replace(objects, boxes=objects.boxes / scales[objects.images, None])
    planned = plan(original, train.source_sizes, preset_behind(model, recipe))
    zoom = np.median((scales_of(planned.scaling, train.source_sizes) / scales)[objects.images])
    window = np.minimum(train.sizes.mean(axis=0), recipe.crop_size or np.inf).prod()
    finest = np.min(planned.choices["model.grid_size"].value)  # type: ignore[call-overload]
    faults = {
        f"the objects are {zoom:.1f} times too small": zoom > FAR_SCALE,
        "the grid is too coarse for them": model.grid_size[0] * zoom > FAR_GRID * finest,
        "crops would train several times sooner": 0 < FAR_COST * planned.crop_size**2 < window,
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        values = ", ".join(f"{key}: {planned.choices[key].value}" for key in MAIN_KEYS)
        logger.warning(
            f"These params are far from what suits the dataset: {' and '.join(found)}.\n"
            f"`yolo-dvc plan --write` sets {values} and more."
        )

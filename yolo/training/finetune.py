"""Fine-tuning: every weight of an earlier model that still means the same is kept."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from yolo.core.spec import ModelSpec
from yolo.errors import UserError, listing
from yolo.models.network import Network, parameters_of
from yolo.utils.text import name_key

NEVER = -100.0  # the logit of a class that an untrained model must not report
# Darknet's coco.names calls six of COCO's classes by their names in Pascal VOC.
VOC_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
SYNONYMS = VOC_NAMES | {coco: voc for voc, coco in VOC_NAMES.items()}

logger = logging.getLogger(__name__)


def transfer_weights(spec: ModelSpec, source: Network, path: Path, will_train: bool) -> Network:
    """`spec` is the model that the params and data ask for, and `source` was read from `path`."""
    earlier = source.spec
    _require_same_network(spec, source, path)
    same_cells = earlier.params.grid_size == spec.params.grid_size
    same_slots = same_cells and earlier.params.anchors == spec.params.anchors
    labels = _earlier_labels(spec.classes, earlier.known_classes, path)
    new = [name for name, label in zip(spec.classes, labels, strict=True) if label is None]

    inherited = ["preprocessing"]
    if same_slots:
        inherited.append("grids")  # fitted afresh to new boxes, anchors would resize every output
    if not will_train:
        _require_scorable(earlier, path, same_slots, knows_any=new != spec.classes)
        inherited += ["refines_edges", "symmetric", "flip_consistency", "global_context"]
        if spec.params.keeps_shape:
            inherited += ["keeps_shape", "window"]
        if not earlier.keeps_shape:  # it goes on stretching pictures as it did
            inherited.append("scaling")
        # Without its other classes to choose from, the model would take them for the wanted ones.
        others = {n: name for n, name in enumerate(earlier.known_classes) if n not in labels}
        spec = spec.model_copy(update={"unreported": list(others.values())})
        labels += others
    model = type(source)(spec.model_copy(update={key: getattr(earlier, key) for key in inherited}))
    if new:
        fate = "they start afresh" if will_train else "it finds none of them"
        logger.info(f"{path.name} does not know {listing(new)}, so {fate}.")

    indices = torch.tensor([*range(5), *(-1 if label is None else 5 + label for label in labels)])
    by_class, stored = parameters_of(model.class_layers()), source.state_dict()
    by_grid = {
        t for layer in model.grid_layers() for t in layer.state_dict(keep_vars=True).values()
    }
    for name, own in model.state_dict(keep_vars=True).items():
        if own in by_class:
            if same_slots:
                if own.ndim == 1 and not will_train:  # a bias
                    own.data.fill_(NEVER)
                _copy_outputs(own.data, stored[name], indices, 5 + len(earlier.known_classes))
        elif name in stored and (same_cells or own not in by_grid):
            own.data.copy_(stored[name])
    return model


def _require_same_network(spec: ModelSpec, source: Network, path: Path) -> None:
    name = source.spec.params.name
    if needed := source.needed_param(spec) if name == spec.params.name else f"model.name {name}":
        raise UserError(f"model.pretrained: {path} needs {needed}")


def _require_scorable(earlier: ModelSpec, path: Path, same_slots: bool, knows_any: bool) -> None:
    if not same_slots:
        wanted = earlier.params.model_dump(mode="json")
        raise UserError(
            f"train.epochs: 0 scores {path} as it is, which needs its own "
            f"model.grid_size: {wanted['grid_size']} and model.anchors: {wanted['anchors']}"
        )
    if not knows_any:
        raise UserError(
            f"train.epochs: 0 scores {path} as it is, but it knows none of data.classes. "
            f"Its classes are: {listing(earlier.known_classes)}"
        )


def _earlier_labels(classes: list[str], known: list[str], path: Path) -> list[int | None]:
    """Each class's index among the `known`, if it has one."""
    keys, wanted = list(map(name_key, known)), list(map(name_key, classes))
    labels: list[int | None] = []
    for name, key in zip(classes, wanted, strict=True):
        if wanted.count(key) > 1:  # the dataset tells `a` from `A`
            labels.append(known.index(name) if name in known else None)
            continue
        if key not in keys and key in SYNONYMS and SYNONYMS[key] not in wanted:
            key = SYNONYMS[key]
        if keys.count(key) > 1:
            raise UserError(f"{path} has {keys.count(key)} classes called {key!r}; rename one")
        labels.append(keys.index(key) if key in keys else None)
    return labels


def _copy_outputs(target: Tensor, source: Tensor, indices: Tensor, source_values: int) -> None:
    """Both hold 5 + classes outputs for each anchor, end to end. One whose index is -1 stays."""
    kept, by_anchor = indices >= 0, source.unflatten(0, (-1, source_values))
    target.unflatten(0, (-1, len(indices)))[:, kept] = by_anchor[:, indices[kept]]

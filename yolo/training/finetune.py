"""Fine-tuning: every weight of an earlier model that still means the same is kept."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path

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


def transfer_weights(
    spec: ModelSpec,
    source: Network,
    path: Path,
    will_train: bool,
    merged_from: Mapping[str, list[str]] = {},
) -> Network:
    """`spec` is the model that the params and data ask for, and `source` was read from `path`."""
    earlier = source.spec
    _require_same_network(spec, source, path)
    same_cells = earlier.params.grid_size == spec.params.grid_size
    same_slots = same_cells and earlier.params.anchors == spec.params.anchors
    labels = _source_labels(spec.classes, merged_from, earlier.known_classes, path)
    new = [name for name, own in zip(spec.classes, labels, strict=True) if not own]
    for name, own in zip(spec.classes, labels, strict=True):
        members = [earlier.known_classes[label] for label in own]
        if members[1:] and not will_train:
            raise UserError(
                f"train.epochs: 0 scores {path} as it is, but data.merge.{name} joins its classes "
                f"{listing(members)}, which takes training"
            )
        if name in merged_from and members and same_slots:
            logger.info(f"{name} starts from {listing(members)} of {path.name}.")

    inherited = ["preprocessing"]
    if same_slots:
        inherited.append("grids")  # fitted afresh to new boxes, anchors would resize every output
    if not will_train:
        _require_scorable(earlier, path, same_slots, knows_any=new != spec.classes)
        inherited += ["refines_edges", "symmetric", "flip_consistency", "global_context"]
        inherited += ["edge_consistency", "edge_quality"]
        if spec.params.keeps_shape:
            inherited += ["keeps_shape", "window", "half_scale"]
        if not earlier.keeps_shape:  # it goes on stretching pictures as it did
            inherited.append("scaling")
        # Without its other classes to choose from, the model would take them for the wanted ones.
        others = {n: name for n, name in enumerate(earlier.known_classes) if [n] not in labels}
        spec = spec.model_copy(update={"unreported": list(others.values())})
        labels += [[label] for label in others]
    model = type(source)(spec.model_copy(update={key: getattr(earlier, key) for key in inherited}))
    if new:
        fate = "they start afresh" if will_train else "it finds none of them"
        logger.info(f"{path.name} does not know {listing(new)}, so {fate}.")

    outputs = [[n] for n in range(5)] + [[5 + label for label in own] for own in labels]
    by_class, stored = parameters_of(model.class_layers()), source.state_dict()
    by_grid = {
        t for layer in model.grid_layers() for t in layer.state_dict(keep_vars=True).values()
    }
    for name, tensor in model.state_dict(keep_vars=True).items():
        if tensor in by_class:
            if same_slots:
                if tensor.ndim == 1 and not will_train:  # a bias
                    tensor.data.fill_(NEVER)
                _copy_outputs(tensor.data, stored[name], outputs, 5 + len(earlier.known_classes))
        elif name in stored and (same_cells or tensor not in by_grid):
            # Before format 7, the edge map had only its first channels.
            tensor.data[tuple(map(slice, stored[name].shape))].copy_(stored[name])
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


def _source_labels(
    classes: list[str], merged_from: Mapping[str, list[str]], known: list[str], path: Path
) -> list[list[int]]:
    """For each class, the indices among the `known` of itself and of its members."""
    owners = {name: label for label, name in enumerate(classes)}
    # A member wins over a class of its name, so that two names can be swapped.
    owners |= {m: label for label, name in enumerate(classes) for m in merged_from.get(name, [])}
    found: list[set[int]] = [set() for _ in classes]
    for label, index in zip(owners.values(), _earlier_labels([*owners], known, path), strict=True):
        if index is not None:
            found[label].add(index)
    return list(map(sorted, found))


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


def _copy_outputs(
    target: Tensor, source: Tensor, outputs: list[list[int]], source_values: int
) -> None:
    """Both hold 5 + classes outputs for each anchor, end to end. Each takes its sources' mean."""
    old, new = source.unflatten(0, (-1, source_values)), target.unflatten(0, (-1, len(outputs)))
    for output, sources in enumerate(outputs):
        if sources:
            # With this in its bias, a merged class is as likely as its equal members were together.
            offset = math.log(len(sources)) if target.ndim == 1 else 0
            new[:, output] = old[:, sources].mean(dim=1) + offset

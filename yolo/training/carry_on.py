"""Starting from an earlier model: every layer and row that still means the same is kept."""

from pathlib import Path

import torch
from torch import Tensor

from yolo.errors import UserError, listing
from yolo.models.file import load_model
from yolo.models.network import Network
from yolo.models.spec import ModelSpec
from yolo.text import name_key

NEVER = -100.0  # the logit of a class that an untrained model must not report


def carry_on(spec: ModelSpec, earlier: ModelSpec, path: Path, will_train: bool) -> Network:
    """`spec` is the model that the params and data ask for."""
    if earlier.params.backbone.split(".")[0] != spec.params.backbone.split(".")[0]:
        raise UserError(f"model.pretrained: {path} needs model.backbone {earlier.params.backbone}")
    same_cells = earlier.params.grid_size == spec.params.grid_size
    same_slots = same_cells and earlier.params.anchors == spec.params.anchors
    inherited = ["preprocessing"]
    if same_slots:
        inherited.append("grids")  # fitted afresh to new boxes, anchors would resize every output
    if not will_train:
        _require_scorable(spec, earlier, path, same_slots)
        inherited += ["refines_edges", "symmetric"]
        # Without its other classes to choose from, the model would take them for the wanted ones.
        spec = spec.model_copy(update={"unreported": _not_in(earlier.known_classes, spec.classes)})
    model = Network(spec.model_copy(update={key: getattr(earlier, key) for key in inherited}))
    if new := _not_in(spec.classes, earlier.known_classes):
        fate = "they start afresh" if will_train else "it finds none of them"
        print(f"{path.name} does not know {listing(new)}, so {fate}.")

    own, places = model.state_dict(), _row_places(model.spec, earlier)
    for name, tensor in load_model(path).state_dict().items():
        if name not in own or (name.startswith(("heads.", "edges.")) and not same_cells):
            continue
        if not name.startswith("heads.") or ".tower." in name:
            own[name].copy_(tensor)
        elif same_slots:
            if name.endswith(".bias") and not will_train:
                own[name].fill_(NEVER)
            _copy_rows(own[name], tensor, places, 5 + len(earlier.known_classes))
    return model


def _require_scorable(spec: ModelSpec, earlier: ModelSpec, path: Path, same_slots: bool) -> None:
    if not same_slots:
        wanted = earlier.params.model_dump(mode="json")
        raise UserError(
            f"train.epochs: 0 scores {path} as it is, which needs its own "
            f"model.grid_size: {wanted['grid_size']} and model.anchors: {wanted['anchors']}"
        )
    if _not_in(spec.classes, earlier.known_classes) == spec.classes:
        raise UserError(
            f"train.epochs: 0 scores {path} as it is, but it knows none of data.classes. "
            f"Its classes are: {listing(earlier.known_classes)}"
        )


def _not_in(names: list[str], others: list[str]) -> list[str]:
    keys = set(map(name_key, others))
    return [name for name in names if name_key(name) not in keys]


def _row_places(spec: ModelSpec, earlier: ModelSpec) -> Tensor:
    """For each value in a slot's row, its place in the earlier model's, or -1."""
    known = {name_key(name): 5 + label for label, name in enumerate(earlier.known_classes)}
    return torch.tensor([*range(5), *(known.get(name_key(n), -1) for n in spec.known_classes)])


def _copy_rows(target: Tensor, source: Tensor, places: Tensor, source_length: int) -> None:
    """Both hold one row for each anchor, end to end."""
    kept, rows = places >= 0, source.unflatten(0, (-1, source_length))
    target.unflatten(0, (-1, len(places)))[:, kept] = rows[:, places[kept]]

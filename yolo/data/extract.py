"""Cutting the chosen classes out of a dataset, into `train` and `val` folders in COCO form."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path

from yolo.config.data import DataParams
from yolo.core.manifest import MONITOR, write_manifest
from yolo.core.pictures import BadPicture
from yolo.core.scaling import Scaling
from yolo.data.account import record, tally
from yolo.data.areas import write_areas
from yolo.data.classes import choose_classes
from yolo.data.dataset import Annotation, Dataset, Fate, LabelledImage, refuse
from yolo.data.duplicates import find_duplicates
from yolo.data.resize import Resized, manifest_of, scaling_for, write_resized
from yolo.data.selection import Chosen, Selection, require_boxes, select, shuffled
from yolo.data.split_names import split_name
from yolo.data.splits import choose_splits
from yolo.data.summary import Summary
from yolo.errors import UserError, listing
from yolo.utils.parallel import map_ahead
from yolo.utils.progress import progress_bar
from yolo.utils.text import name_key

MONITORED_IMAGES = 256  # of `val`, for the curve that is logged during training


def extract(dataset: Dataset, params: DataParams, output: Path, workers: int) -> Summary:
    splits = choose_splits(dataset, params)
    classes = choose_classes(dataset, splits, params)
    train = select("train", splits["train"], classes, params)
    val = select(params.val_split, splits["scored"], classes, params)
    if not train.faults + val.faults:
        require_boxes(train, val, params)  # before the slow part

    # Training reads this and never the scored split, so scoring `test` does not retrain.
    own_val = (
        val if splits["scored"] is splits["val"] else select("val", splits["val"], classes, params)
    )
    sample = shuffled(own_val.chosen, params)[:MONITORED_IMAGES]
    monitor = replace(select(MONITOR, [], classes, params), chosen=sample)

    workers = max(workers, dataset.connections)
    written = {
        "train": _write_images(train, output / "train", params, scaling_for(params), workers)
    }
    scaling = scaling_for(params, written["train"])
    written["val"] = _write_images(val, output / "val", params, scaling, workers)
    faults = sorted(train.faults + val.faults)
    _require_usable(faults, params)
    require_boxes(train, val, params)

    pairs = zip(val.chosen, written["val"], strict=True)
    scored = {entry.image.path: image for entry, image in pairs if own_val is val}
    written[MONITOR] = _write_images(monitor, output / MONITOR, params, scaling, workers, scored)

    for name, images in written.items():
        manifest, areas = manifest_of(
            images, output / name, classes.names, scaling, dataset.synthetic
        )
        write_manifest(replace(manifest, merged_from=params.merge), areas)
    write_areas(output, train.areas, params.min_area)

    duplicates = find_duplicates(
        *([image.fingerprint for image in written[name]] for name in ("train", "val"))
    )
    return Summary(
        synthetic=dataset.synthetic,
        splits=[train.counts, val.counts],
        files=tally(_fates(dataset, splits["val"], train, val, monitor)),
        repairs=dataset.repairs,
        remarks=dataset.notes,
        unused_faults=[fault.text for fault in dataset.faults],
        joined_classes=classes.joined,
        merged_classes=params.merge,
        skipped=faults,
        in_train_and_val=[
            (written["train"][first].source_name, written["val"][second].source_name)
            for first, second in duplicates
        ],
        classes_without_val_boxes=[counts.name for counts in val.counts.classes if not counts.kept],
        classes_without_train_boxes=classes.left_out,
    )


def extract_split(
    dataset: Dataset,
    name: str | None,
    params: DataParams,
    scaling: Scaling,
    output: Path,
    workers: int,
) -> Summary:
    """One split at a model's scale, to score it on. Without a `name`: the only one, or else val."""
    splits = {split: images for split, images in dataset.splits.items() if images}
    is_whole = name is None and len(splits) == 1
    name = next(iter(splits)) if is_whole else split_name(name or "val")
    if "train" in splits and not is_whole:
        images = choose_splits(dataset, params)["train" if name == "train" else "scored"]
    elif not (images := splits.get(name, [])):
        raise UserError(f"the dataset has no split {name}; it has {listing(splits)}")
    refuse([fault for fault in dataset.faults if fault.split in (None, name)])

    # As if it had trained on each class, since this split need not have a box of each.
    wanted = set(map(name_key, chain(params.classes, *params.merge.values()))) - {
        name_key(box.label) for image in images for box in image.annotations
    }
    absent = [Annotation(one, 0, 0, 1, 1) for one in dataset.classes if name_key(one) in wanted]
    roles = {"train": [*images, LabelledImage("", absent)], "val": images, "scored": images}
    classes = choose_classes(dataset, roles, params)
    scored = select(name, images, classes, params)
    written = _write_images(scored, output, params, scaling, workers)
    _require_usable(scored.faults, params)
    if not written:
        raise UserError(f"no {name} picture has a box of {listing(classes.names)}")
    write_manifest(*manifest_of(written, output, classes.names, scaling, dataset.synthetic))

    fates = dict(dataset.fates)
    for split, others in splits.items():
        record(fates, others, False, f"in {split}, and not scored")
    for reason, others in scored.left_out.items():
        record(fates, others, False, reason)
    record(fates, (chosen.image for chosen in scored.chosen), True, name)
    return Summary(
        synthetic=dataset.synthetic,
        splits=[scored.counts],
        files=tally(fates),
        repairs=dataset.repairs,
        remarks=dataset.notes,
        unused_faults=[],
        joined_classes=classes.joined,
        skipped=sorted(scored.faults),
        in_train_and_val=[],
        classes_without_val_boxes=[],
        classes_without_train_boxes=[],
    )


def _require_usable(faults: list[str], params: DataParams) -> None:
    if faults and not params.skip_bad_images:
        raise UserError(
            f"{len(faults)} images cannot be used; mend them or set data.skip_bad_images: true\n  "
            + listing(faults, 50, "\n  ")
        )


def _fates(
    dataset: Dataset,
    own_val: list[LabelledImage],
    train: Selection,
    scored: Selection,
    monitor: Selection,
) -> dict[str, Fate]:
    fates = dict(dataset.fates)
    for selection in (train, scored, monitor):
        use = "val, during training" if selection is monitor else selection.counts.split
        record(fates, (chosen.image for chosen in selection.chosen), True, use)
    for split, images in [*dataset.splits.items(), ("val", own_val)]:  # it may be a part of train
        if split not in ("train", split_name(scored.counts.split)):
            record(fates, images, False, f"in {split}, which is not in use")
    for reason, images in [*train.left_out.items(), *scored.left_out.items()]:
        record(fates, images, False, reason)
    return fates


def _write_images(
    selection: Selection,
    folder: Path,
    params: DataParams,
    scaling: Scaling,
    workers: int,
    in_val: dict[str, Resized] | None = None,
) -> list[Resized]:
    """Bad images leave the selection and join its faults. The rest are counted.

    Those `in_val`, by their path in the dataset, are copied from there.
    """
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)

    def write(position: int) -> Resized | str:
        # Numbered, so that no name from the dataset reaches the file system.
        target = folder / f"{position + 1:06d}.jpg"
        if done := (in_val or {}).get(selection.chosen[position].image.path):
            shutil.copyfile(folder.with_name("val") / done.file, target)
            return done._replace(file=target.name)
        try:
            return write_resized(selection.chosen[position], target, params, scaling)
        except BadPicture as error:
            return str(error)

    counts, total = selection.counts, len(selection.chosen)
    work = map_ahead(write, range(total), workers)
    results = list(
        progress_bar(work, desc=counts.split, total=total, unit="image", delay=1, mininterval=1)
    )
    results = _one_entry_each(selection.chosen, results, folder)
    pairs = list(zip(selection.chosen, results, strict=True))
    selection.chosen = [chosen for chosen, result in pairs if isinstance(result, Resized)]
    for chosen, result in pairs:
        if isinstance(result, str):
            selection.skip(chosen.image, result)
    written = [result for result in results if isinstance(result, Resized)]

    counts.images_kept = len(written)
    counts.repairs.update(repair for image in written for repair in image.repairs)
    counts.repairs.update("bad_images_skipped" for _ in selection.faults)
    counts.backgrounds = sum(not chosen.has_object for chosen in selection.chosen)
    for box in (box for chosen in selection.chosen for box in chosen.boxes):
        counts.classes[box.label].kept += not box.crowd
    for label in (label for chosen in selection.chosen for label in chosen.unlabelled):
        counts.classes[label].unlabelled_images += 1
    return written


def _one_entry_each(
    chosen: list[Chosen], results: list[Resized | str], folder: Path
) -> list[Resized | str]:
    """Where two entries lead to one file, at least one has the wrong picture or half its boxes."""
    uses = Counter(result.source_name for result in results if isinstance(result, Resized))

    def checked(entry: Chosen, result: Resized | str) -> Resized | str:
        if isinstance(result, str) or uses[result.source_name] == 1:
            return result
        (folder / result.file).unlink()
        return f"{result.source_name}: several entries lead to it, such as {entry.image.name}"

    return list(map(checked, chosen, results))

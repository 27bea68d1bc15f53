"""Which set of labels is read, where a folder has them in several formats."""

from collections import defaultdict

from yolo.data.account import REPEATED, record
from yolo.data.dataset import LAYOUT_FILE, Dataset, Fault
from yolo.data.folder.label_sets import LabelSet
from yolo.data.folder.layout import FORMATS
from yolo.data.folder.repeats import same_labels
from yolo.errors import listing


def choose_set(sets: list[LabelSet], dataset: Dataset) -> LabelSet:
    """The fullest. Each of the others is a fault, unless it adds and changes nothing."""
    chosen = max(sets, key=_merit) if sets[1:] else sets[0]
    for other in sets:
        if other is not chosen:
            _require_copy(other, chosen, dataset)
    return chosen


def _merit(labels: LabelSet) -> tuple[int, bool, bool]:
    """Of equals, the one with splits; then one that names its classes and has COCO's areas."""
    files = [file for file in labels.files if labels.split_of(file) != "test"]
    pictures = {image.path for file in files for image in file.images if image.annotations}
    is_described = bool(labels.descriptors)
    has_splits = is_described or any(map(labels.split_of, labels.files))
    return len(pictures), has_splits, is_described or labels.format == "coco"


def _require_copy(other: LabelSet, chosen: LabelSet, dataset: Dataset) -> None:
    advice = (
        f"Say which to read in {LAYOUT_FILE}: `format: {chosen.format}` or `format: {other.format}`"
        ". To read both, give each its own folder, and list those under `parts` there"
    )
    if other.fault:
        dataset.faults.append(Fault(None, other.fault, advice))
    by_path = {image.path: image for image in chosen.images}
    differing: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
    for file in other.files:
        record(dataset.fates, file.images, False, REPEATED)
        if file.fault:
            dataset.faults.append(Fault(other.split_of(file), file.fault, advice))
        for image in [] if file.fault else file.images:
            own = by_path.get(image.path)
            if not (same_labels(own, image) if own else not image.annotations):
                differing[other.split_of(file)].append((file.name, image.path))
                record(dataset.fates, [image], False, "a second set of labels")
    places = listing(dict.fromkeys(chosen.place_of(file.name) for file in chosen.files), 4)
    for split, pairs in differing.items():
        files = listing(dict.fromkeys(name for name, _ in pairs), 3)
        text = (
            f"{files}: these {FORMATS[other.format]} labels differ from the "
            f"{FORMATS[chosen.format]} labels in {places} for {len(pairs)} pictures, such as "
            + pairs[0][1]
        )
        dataset.faults.append(Fault(split, text, advice))

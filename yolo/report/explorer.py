"""What the page's threshold slider, class table and gallery of mistakes are made from."""

import io
import math
from base64 import b64encode
from dataclasses import replace

import numpy as np
from msgspec.structs import asdict
from PIL import Image

from yolo.core.boxes import Array, Detections
from yolo.core.manifest import Manifest
from yolo.evaluation.mistakes import KINDS, MISSED, WRONG_CLASS, Mistakes, find_mistakes
from yolo.evaluation.rates import passing
from yolo.evaluation.results import Evaluation, Rates, Scores
from yolo.evaluation.summary import format_metric
from yolo.utils.parallel import map_ahead

MAX_PICTURES = 400
MAX_CARDS = 20_000
MIN_SIDE, MAX_SIDE = 256, 1024  # fewer pictures are embedded larger
JPEG_QUALITY = 70
READERS = 4


def explorer_data(
    manifest: Manifest, detections: Detections, evaluation: Evaluation
) -> dict[str, object]:
    """The counts cover the whole split. Pictures are embedded only for the surest mistakes."""
    threshold = evaluation.threshold
    own = [] if isinstance(threshold, dict) else [threshold]
    thresholds = sorted({*own, *dict(evaluation.sweep)})
    start = thresholds.index(own[0]) if own else len(thresholds)  # by class is a step of its own
    counted = passing(detections, manifest.classes, threshold)
    kept = counted | (detections.scores >= thresholds[0])
    mistakes = find_mistakes(detections[kept], manifest.truth)
    # The same rows, with scores that only say whether a detection reaches its own threshold.
    verdicts = replace(detections, scores=counted.astype(float))[kept]
    at_start = find_mistakes(verdicts, manifest.truth).at(1)
    rows = mistakes.by_confidence()
    rows = rows[(at_start | mistakes.at(thresholds[0]) | mistakes.at(thresholds[-1]))[rows]]
    mistakes, at_start = mistakes[rows], at_start[rows]
    true_labels = np.append(manifest.truth.labels, -1)[mistakes.targets]
    counts = _counts(mistakes, true_labels, len(manifest.classes), thresholds)
    if not own:
        verdict = replace(mistakes, scores=(at_start != (mistakes.kinds == MISSED)).astype(float))
        counts = np.dstack([counts, _counts(verdict, true_labels, len(manifest.classes), [1])])

    order = _by_priority(mistakes, at_start)
    images = list(dict.fromkeys(mistakes.images[order].tolist()))[:MAX_PICTURES]
    shown = np.sort(order[np.isin(mistakes.images[order], images)][:MAX_CARDS])
    cards = mistakes[shown]
    side = min(MAX_SIDE, int(MIN_SIDE * (MAX_PICTURES / max(len(images), 1)) ** 0.5))
    pictures = map_ahead(lambda image: _picture(manifest, image, side), images, READERS)
    columns: tuple[Array, ...]
    columns = cards.images, cards.kinds, cards.labels, true_labels[shown], cards.scores, cards.boxes
    columns = *columns, at_start[shown].astype(int)
    results = [(result.sweep, result.scores) for result in evaluation.classes]
    results.append((evaluation.sweep, evaluation.overall))
    return {
        "classes": manifest.classes,
        "kinds": KINDS,
        "thresholds": thresholds,
        "start": start,
        # These two are indexed by label, and end with all classes together.
        "metrics": [
            _metrics(sweep, scores, own[0] if own else math.inf) for sweep, scores in results
        ],
        "counts": counts.tolist(),
        "pictures": dict(zip(images, pictures, strict=True)),
        "cards": list(zip(*(column.round(6).tolist() for column in columns), strict=True)),
    }


def _metrics(
    sweep: list[tuple[float, Rates]], scores: Scores, threshold: float
) -> dict[str, list[str]]:
    """Each metric at each threshold. As text, since JavaScript rounds halves another way."""
    by_threshold = dict(sweep) | {threshold: scores}
    rates = [asdict(by_threshold[key]) for key in sorted(by_threshold)]
    return {
        name: [format_metric(name, values[name]) for values in rates]
        for name in Rates.__struct_fields__
    }


def _by_priority(mistakes: Mistakes, at_start: Array) -> Array:
    """Those at the params' threshold first, with each kind and class taking turns."""
    groups = mistakes.labels * len(KINDS) + mistakes.kinds
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.lexsort((ranks, ~at_start))


def _counts(
    mistakes: Mistakes, true_labels: Array, class_count: int, thresholds: list[float]
) -> Array:
    """[kinds, classes + 1, thresholds]. A wrong class counts under the true class as well."""
    passed = np.searchsorted(thresholds, mistakes.scores, side="right")
    confused = np.where(mistakes.kinds == WRONG_CLASS, true_labels, -1)
    tally = np.zeros((len(KINDS), class_count + 1, len(thresholds) + 1), dtype=int)
    for labels in (mistakes.labels, confused, np.full(len(mistakes), class_count)):
        valid = labels >= 0
        np.add.at(tally, (mistakes.kinds[valid], labels[valid], passed[valid]), 1)
    below = tally.cumsum(axis=2)
    counts = below[..., -1:] - below[..., :-1]
    counts[MISSED] = below[MISSED, :, :-1]
    return counts


def _picture(manifest: Manifest, image: int, side: int) -> dict[str, object]:
    encoded, truth = io.BytesIO(), manifest.truth.in_image(image)
    with Image.open(manifest.folder / manifest.files[image]) as picture:
        picture.thumbnail((side, side))
        picture.save(encoded, "JPEG", quality=JPEG_QUALITY)
    columns = truth.labels.tolist(), truth.crowds.tolist(), truth.boxes.round(1).tolist()
    return {
        "name": manifest.source_names[image],
        "size": manifest.sizes[image].tolist(),
        "jpeg": b64encode(encoded.getvalue()).decode(),
        "truth": list(zip(*columns, strict=True)),
    }

"""What the page's threshold slider and gallery of mistakes are made from."""

import io
from base64 import b64encode

import msgspec
import numpy as np
from PIL import Image

from yolo.boxes import Array, Detections
from yolo.data.manifest import Manifest
from yolo.evaluation.mistakes import KINDS, MISSED, WRONG_CLASS, Mistakes, find_mistakes
from yolo.evaluation.results import Evaluation
from yolo.parallel import map_ahead

MOST_PICTURES = 400
MOST_CARDS = 20_000
PICTURE_SIDE, JPEG_QUALITY = 256, 70
READERS = 4


def explorer_data(
    manifest: Manifest, detections: Detections, evaluation: Evaluation
) -> dict[str, object]:
    """The counts cover the whole split. Pictures are embedded only for the surest mistakes."""
    rates = dict(evaluation.sweep) | {evaluation.threshold: evaluation.overall}
    stops = sorted(rates)
    mistakes = find_mistakes(detections[detections.scores >= stops[0]], manifest.truth)
    mistakes = mistakes[mistakes.at(stops[0]) | mistakes.at(stops[-1])]
    mistakes = mistakes[mistakes.by_confidence()]
    # A wrong class is found under both the class that was detected and the true one.
    others = np.where(mistakes.kinds == WRONG_CLASS, manifest.truth.labels[mistakes.about], -1)

    order = _by_priority(mistakes, evaluation.threshold)
    images = list(dict.fromkeys(mistakes.images[order].tolist()))[:MOST_PICTURES]
    rows = np.sort(order[np.isin(mistakes.images[order], images)][:MOST_CARDS])
    cards = mistakes[rows]
    pictures = map_ahead(lambda image: _picture(manifest, image), images, READERS)
    columns = cards.images, cards.kinds, cards.labels, others[rows], cards.scores, cards.boxes
    return {
        "classes": manifest.classes,
        "kinds": KINDS,
        "size": manifest.image_size,
        "stops": stops,
        "start": stops.index(evaluation.threshold),
        # As text, since JavaScript rounds halves another way.
        "rates": [
            {key: f"{value:.3f}" for key, value in msgspec.structs.asdict(rates[stop]).items()}
            for stop in stops
        ],
        "counts": _counts(mistakes, others, len(manifest.classes), stops).tolist(),
        "pictures": dict(zip(images, pictures, strict=True)),
        "cards": list(zip(*(column.round(6).tolist() for column in columns), strict=True)),
    }


def _by_priority(mistakes: Mistakes, threshold: float) -> Array:
    """Those at the params' threshold first, with each kind and class taking turns."""
    groups = mistakes.labels * len(KINDS) + mistakes.kinds
    together = np.argsort(groups, kind="stable")
    turns = np.empty_like(groups)
    turns[together] = np.arange(len(groups)) - np.searchsorted(groups[together], groups[together])
    return np.lexsort((turns, ~mistakes.at(threshold)))


def _counts(mistakes: Mistakes, others: Array, class_count: int, stops: list[float]) -> Array:
    """[kinds, classes + 1, stops]; the last class is all of them."""
    passed = np.searchsorted(stops, mistakes.scores, side="right")
    tally = np.zeros((len(KINDS), class_count + 1, len(stops) + 1), dtype=int)
    for labels in (mistakes.labels, others, np.full(len(mistakes), class_count)):
        rows = labels >= 0
        np.add.at(tally, (mistakes.kinds[rows], labels[rows], passed[rows]), 1)
    below = tally.cumsum(axis=2)
    counts = below[..., -1:] - below[..., :-1]
    counts[MISSED] = below[MISSED, :, :-1]
    return counts


def _picture(manifest: Manifest, image: int) -> dict[str, object]:
    encoded, truth = io.BytesIO(), manifest.truth.in_image(image)
    with Image.open(manifest.folder / manifest.files[image]) as picture:
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        picture.save(encoded, "JPEG", quality=JPEG_QUALITY)
    columns = truth.labels.tolist(), truth.crowds.tolist(), truth.boxes.round(1).tolist()
    return {
        "name": manifest.source_names[image],
        "jpeg": b64encode(encoded.getvalue()).decode(),
        "truth": list(zip(*columns, strict=True)),
    }

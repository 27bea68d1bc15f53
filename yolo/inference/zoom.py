"""The scale of a picture that is larger or smaller than all that the model was trained on.

It shows the same scene from another camera; or more of the scene, as an orthophoto does, or less.
Its size cannot tell which. The model can: it is surer at the scale that it knows.
"""

import numpy as np

from yolo.core import tiling
from yolo.core.boxes import Array, Size
from yolo.core.pictures import resized
from yolo.core.spec import ModelSpec

MIN_EVIDENCE = 0.1  # a lower score counts for neither side
CONVINCING = 0.3  # without such a score at the lower scale, the objects may have vanished


def detect_at_better_size(
    run: tiling.Run, spec: ModelSpec, pixels: Array, small: Size, large: Size
) -> tuple[Array, Size]:
    """As `tiling.detect`. `run` goes down to MIN_EVIDENCE."""
    (coarse,) = tiling.detect(run, spec, [tiling.View(resized(pixels, small), small)])
    view = tiling.View(pixels, large)
    if len(coarse) and coarse[0, 4] >= CONVINCING:
        # One tile around the best box decides, so that a large photograph is not searched in vain.
        centres = (coarse[:, :2] + coarse[:, 2:4]) / 2 * np.divide(large, small)
        size = np.minimum(large, spec.tile_side)
        corner = (centres[0] - size / 2).clip(0, large - size).astype(int)
        fine = run(tiling.cut(view, corner.tolist(), tuple(size.tolist()))[None])
        inside = ((centres >= corner) & (centres <= corner + size)).all(axis=1)
        if _evidence(coarse[inside, 4]) >= _evidence(fine[:, 5]):
            return coarse, small
    return tiling.detect(run, spec, [view])[0], large


def _evidence(scores: Array) -> float:
    return float(np.sum(scores[scores >= MIN_EVIDENCE] ** 3))

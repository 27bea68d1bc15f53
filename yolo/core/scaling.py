"""How large a picture is when the network sees it. Extraction and prediction share this rule."""

from typing import Self

import numpy as np
from pydantic import Field

from yolo.config.fields import MAX_IMAGE_SIZE, MAX_SCALE
from yolo.config.schema import Schema
from yolo.core.boxes import Array, Size, Truth, sizes

# Of the picture's long side. A photograph is framed around an object this large, whatever the
# camera's resolution. Smaller ones lie in a scene, of which a larger picture may show more.
FRAMED_OBJECT = 0.25
SAME_SIZE = 1.25  # training augments the scale by about this factor


class Scaling(Schema):
    """A scale is the network's pixels for each of the picture's."""

    image_size: int = Field(ge=1, le=MAX_IMAGE_SIZE)  # the long side
    min_scale: float = Field(default=0, ge=0, le=MAX_SCALE)
    # The long sides of the training pictures, or 0 if the objects fill those.
    smallest_scene: int = Field(default=0, ge=0, lt=2**31)
    largest_scene: int = Field(default=0, ge=0, lt=2**31)

    def scales(self, size: Size) -> list[float]:
        """One; or two, rising, for a picture that is larger or smaller than all in training.

        That one shows the same scene at another resolution, or else more or less of the scene.
        """
        side = max(size)
        nearest = min(max(side, self.smallest_scene), self.largest_scene or side)
        if max(side, nearest) <= SAME_SIZE * min(side, nearest):
            return [self._scale(side)]
        return sorted([self._scale(nearest) * nearest / side, self._scale(nearest)])

    def extracted_size(self, size: Size) -> Size:
        return scaled(size, self.scales(size)[-1])

    def fitted_to(self, objects: Truth, image_sizes: Array, source_sizes: Array) -> Self:
        """From a training split. `objects` are in the pixels of `image_sizes` [N, 2]."""
        shares = (
            np.sqrt(sizes(objects.boxes).prod(axis=1)) / image_sizes.max(axis=1)[objects.images]
        )
        if not len(objects) or np.median(shares) >= FRAMED_OBJECT:
            return self
        sides = source_sizes.max(axis=1).tolist()
        return self.model_copy(update={"smallest_scene": min(sides), "largest_scene": max(sides)})

    def _scale(self, side: int) -> float:
        return max(self.image_size / side, self.min_scale)


def scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

"""How large a picture is when the network sees it. Extraction and prediction share this rule."""

from typing import Self

import numpy as np
from pydantic import Field, NonNegativeInt

from yolo.config.fields import MAX_IMAGE_SIZE, MAX_SCALE
from yolo.config.schema import Schema
from yolo.core.boxes import Array, Size, Truth, sizes

# Of the picture's long side. A photograph is framed around an object this large, whatever the
# camera's resolution. Smaller ones lie in a scene, of which a larger picture may show more.
FRAMED_OBJECT = 0.25
SAME_SIZE = 1.25  # the network takes such a change of scale in its stride


class Scaling(Schema):
    """A scale is the network's pixels for each of the picture's."""

    image_size: int = Field(ge=1, le=MAX_IMAGE_SIZE)  # the long side
    min_scale: float = Field(default=0, ge=0, le=MAX_SCALE)
    # The long side of the largest training picture, or 0 if the objects fill their pictures.
    largest_scene: NonNegativeInt = 0

    def scales(self, size: Size) -> list[float]:
        """One; or two, rising, for a picture larger than any that was trained on.

        That one shows either the same scene in more detail, or more of the scene.
        """
        side, largest = max(size), self.largest_scene
        if not largest or side <= SAME_SIZE * largest:
            return [self._scale(side)]
        return [self._scale(largest) * largest / side, self._scale(largest)]

    def extracted_size(self, size: Size) -> Size:
        return scaled(size, self.scales(size)[-1])

    def after_extraction(self) -> Self:
        """The same rule, for pictures that have their `extracted_size` already."""
        largest = self.largest_scene and round(self.largest_scene * self._scale(self.largest_scene))
        return self.model_copy(update={"min_scale": 1, "largest_scene": largest})

    def fitted_to(self, objects: Truth, image_sizes: Array, source_sizes: Array) -> Self:
        """From a training split. `objects` are in the pixels of `image_sizes` [N, 2]."""
        shares = (
            np.sqrt(sizes(objects.boxes).prod(axis=1)) / image_sizes.max(axis=1)[objects.images]
        )
        is_scene = len(objects) and np.median(shares) < FRAMED_OBJECT
        return self.model_copy(update={"largest_scene": int(source_sizes.max()) if is_scene else 0})

    def _scale(self, side: int) -> float:
        return max(self.image_size / side, self.min_scale)


def scaled(size: Size, scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

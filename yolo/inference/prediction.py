"""What was found in one picture."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from yolo.core.boxes import Array, Size
from yolo.core.pictures import Opened, Picture
from yolo.errors import UserError
from yolo.inference.drawing import draw_boxes
from yolo.inference.video import Frame

if TYPE_CHECKING:
    import supervision


@dataclass(frozen=True)
class Prediction:
    """The best first."""

    size: Size  # width and height of the upright picture
    boxes: Array  # [N, 4] of x1, y1, x2, y2 in its pixels
    scores: Array
    labels: Array  # positions in the model's classes
    names: list[str]
    scale: float = 1.0  # the network's pixels for each of the picture's
    frame: Frame | None = field(default=None, repr=False)  # if it comes from a video

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, selection: ArrayLike | slice) -> Self:
        """Those of a mask, such as `found.scores > 0.5`, or of a slice or indices."""
        kept = np.atleast_1d(np.arange(len(self))[selection])  # type: ignore[index]
        columns = {name: getattr(self, name)[kept] for name in ("boxes", "scores", "labels")}
        return replace(self, **columns, names=[self.names[index] for index in kept])

    def draw(self, picture: Picture | None = None) -> Image.Image:
        """A copy of the picture, or else of its own frame, with the boxes on it."""
        if picture is not None:
            opened = Opened(picture)
        elif self.frame:
            opened = self.frame.picture
        else:
            raise UserError("draw: give the picture; only a video's predictions hold theirs")
        if opened.header.upright != self.size:
            sizes = "{} x {}, but the boxes are for {} x {}".format(
                *opened.header.upright, *self.size
            )
            raise UserError(f"draw: the picture is {sizes}")
        draw_boxes([drawn := opened.copy()], self.boxes, self.scores, self.labels, self.names)
        return drawn

    def to_supervision(self) -> "supervision.Detections":
        """For its trackers, zones and annotators. It needs `pip install supervision`."""
        import supervision

        return supervision.Detections(
            self.boxes.astype(np.float32),
            confidence=self.scores.astype(np.float32),
            class_id=self.labels.copy(),
            data={"class_name": np.array(self.names, dtype=str)},
        )

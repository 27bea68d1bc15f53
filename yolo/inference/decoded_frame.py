"""A video's frame as a picture. It stays in the decoder's form, which is far quicker to shrink."""

from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from PIL import Image

from yolo.core.boxes import Size
from yolo.core.pictures import Header, Opened, Turn, turned

# Without the second flag, neighbouring pixels of the small picture would share one colour.
SHRINKING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT


class DecodedFrame(Opened):
    def __init__(self, frame: av.VideoFrame, name: str) -> None:
        self.frame, self.name = frame, name
        self.header = Header((frame.width, frame.height), _turn(frame))
        self.content, self.format, self.has_pages, self.is_plain = b"", None, False, False

    def planes(self, size: Size) -> list[Image.Image]:
        """Copies of its Y, and of its U and V at half the `size`, upright."""
        frame = self._reformatted(size, "yuv420p", dst_color_range=ColorRange.MPEG)
        return [turned(_image(plane, "L"), self.header.turn) for plane in frame.planes]

    def _upright(self, size: Size) -> Image.Image:
        options = {} if size == self.header.upright else {"interpolation": SHRINKING}
        frame = self._reformatted(size, "rgb24", **options)
        return turned(_image(frame.planes[0], "RGB"), self.header.turn)

    def _reformatted(self, size: Size, format: str, **options: Any) -> av.VideoFrame:
        width, height = size[::-1] if self.header.turn.transpose else size
        # A reformatter of its own, since several threads may read one frame.
        return VideoReformatter().reformat(self.frame, width, height, format, threads=1, **options)


def _image(plane: Any, mode: str) -> Image.Image:
    return Image.frombytes(mode, (plane.width, plane.height), plane, "raw", mode, plane.line_size)


def _turn(frame: av.VideoFrame) -> Turn:
    """A player shows the stored (x, y) at (a x + c y, b x + d y): turned, mirrored or both."""
    # `frame.side_data` would tie the frame into a cycle, which keeps its pixels in memory.
    matrix = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    if matrix is None:
        return Turn()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Turn(True, c < 0, b < 0) if abs(b) > abs(a) else Turn(False, a < 0, d < 0)

"""Image files of any kind to upright RGB arrays, for extraction, training and prediction alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from yolo.core.boxes import Array, Size
from yolo.errors import UserError

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif")

Picture = str | PathLike[str] | Array | Image.Image


class BadPicture(UserError):
    """An image that is missing or cannot be decoded."""


class Turn(NamedTuple):
    """What makes a stored picture upright, in the order to apply it."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


EXIF_TURNS = {
    2: Turn(flip_x=True),
    3: Turn(flip_x=True, flip_y=True),
    4: Turn(flip_y=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, flip_x=True),
    7: Turn(transpose=True, flip_x=True, flip_y=True),
    8: Turn(transpose=True, flip_y=True),
}


class Header(NamedTuple):
    stored: Size
    turn: Turn

    @property
    def upright(self) -> Size:
        return self.stored[::-1] if self.turn.transpose else self.stored


def read_header(path: Path, name: str = "") -> Header:
    with _opened(path, name) as image:
        return _header(image)


def read_resized(
    picture: Picture, size_for: Callable[[Size], Size], name: str = ""
) -> tuple[Array, Header]:
    """The upright picture as uint8 [height, width, 3], at `size_for` its upright size.

    Errors call it `name`. The pixels are never the caller's own array.
    """
    if isinstance(picture, np.ndarray):
        pixels = _array_rgb(picture)
        header = Header((pixels.shape[1], pixels.shape[0]), Turn())
        sized = resized(pixels, size_for(header.stored))
        return sized.copy() if sized is picture else sized, header
    with _opened(picture, name) as image:
        header = _header(image)
        turn = Turn() if image.format == "TIFF" else header.turn  # Pillow has turned a TIFF
        size = size_for(header.upright)
        size = size[::-1] if turn.transpose else size
        if image is not picture:  # a caller's own image must not shrink
            image.draft(None, size)  # a large JPEG decodes to a half or less
        pixels = _rgb(image)
    return _turned(resized(pixels, size), turn), header


def read_square(picture: Picture, side: int, name: str = "") -> tuple[Array, Header]:
    """Stretched."""
    return read_resized(picture, lambda _: (side, side), name)


def read_upright(picture: Picture) -> Array:
    """uint8 [height, width, 3]."""
    return np.require(read_resized(picture, lambda size: size)[0], requirements="W")


def resized(pixels: Array, size: Size) -> Array:
    # INTER_AREA stops averaging if either axis grows, so shrinking and enlarging are two steps.
    shrunk = min(pixels.shape[1], size[0]), min(pixels.shape[0], size[1])
    for shape, method in ((shrunk, cv2.INTER_AREA), (size, cv2.INTER_LINEAR)):
        if pixels.shape[1::-1] != shape:
            pixels = cv2.resize(pixels, shape, interpolation=method)
    return pixels


def _turned(pixels: Array, turn: Turn) -> Array:
    if turn.transpose:
        pixels = pixels.swapaxes(0, 1)
    return np.ascontiguousarray(pixels[:: -1 if turn.flip_y else 1, :: -1 if turn.flip_x else 1])


def _array_rgb(array: Array) -> Array:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype != np.uint8 or array.ndim not in (2, 3) or channels > 4 or not array.size:
        raise BadPicture(
            "an array should be uint8 [height, width, 3] in RGB order, or gray, or RGBA; "
            f"this one is {array.dtype} {list(array.shape)}"
        )
    if channels == 3:
        return array
    return _rgb(Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array))


@contextmanager
def _opened(source: str | PathLike[str] | Image.Image, name: str) -> Iterator[Image.Image]:
    if not isinstance(source, str | PathLike | Image.Image):
        raise BadPicture(f"expected a path, an array or a PIL image, not {type(source).__name__}")
    name = name or str(source)
    try:
        with nullcontext(source) if isinstance(source, Image.Image) else _open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                limit = f"{MAX_PIXELS // 10**6} megapixels"
                raise BadPicture(f"{name}: {image.width} x {image.height} is over {limit}")
            yield image
    except FileNotFoundError:
        raise BadPicture(f"{name}: missing") from None
    except UnidentifiedImageError:
        raise BadPicture(f"{name}: empty or not an image") from None
    except Image.DecompressionBombError:
        raise BadPicture(f"{name}: over this program's PIL.Image.MAX_IMAGE_PIXELS") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BadPicture(f"{name}: {error}") from None


@contextmanager
def _open(path: str | PathLike[str]) -> Iterator[Image.Image]:
    """Pillow's own limit on pixels is the host's to set, and is below a phone's photographs.

    So the formats that such pictures come in are opened by their plugins, under MAX_PIXELS.
    """
    with Path(path).open("rb") as file:
        start = file.peek(16)
        if start.startswith(b"\xff\xd8\xff"):
            yield JpegImageFile(file)
        elif start.startswith(b"\x89PNG"):
            yield PngImageFile(file)
        else:
            yield Image.open(file, formats=FORMATS)


def _header(image: Image.Image) -> Header:
    exif = Image.Image.getexif(image)  # PNG's own method would decode the whole picture
    turn = EXIF_TURNS.get(exif.get(ExifTags.Base.Orientation, 1), Turn())
    already_swapped = image.format == "TIFF" and turn.transpose
    return Header(image.size[::-1] if already_swapped else image.size, turn)


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow's own conversion would clip 16-bit and float values instead of scaling them.
        gray = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if image.mode != "F" else 1 if gray.max() <= 1 else max(255, gray.max())
        image = Image.fromarray((gray * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, and nobody saw it while labelling.
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))

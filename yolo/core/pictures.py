"""Image files of any kind to upright RGB arrays, for extraction, training and prediction alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

from yolo.core.boxes import Array, Size
from yolo.errors import UserError

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif")
# Pictures that cannot be read here, which must not be passed over in silence.
UNSUPPORTED_SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".jp2", ".exr", ".dcm", ".psd", ".tga"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
)
DEEP_TYPES = ("uint16", "int16", "int32", "float16", "float32", "float64")
WIDE_RANGE = 0.25  # of a type's range; 14 bits in 16 always span less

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
        pixels = _decoded(image)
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
    is_deep = array.dtype.name in DEEP_TYPES
    is_shaped = array.ndim in (2, 3) and channels <= 4 and array.size
    if not (is_deep or array.dtype == np.uint8) or not is_shaped:
        raise BadPicture(
            "an array should be uint8, uint16 or float [height, width, 3] in RGB order, or gray, "
            f"or RGBA; this one is {array.dtype} {list(array.shape)}"
        )
    if is_deep:
        array = _eight_bits(array.reshape(*array.shape[:2], channels))
    if channels == 3:
        return array
    return _rgb(Image.fromarray(array.reshape(array.shape[:2]) if channels == 1 else array))


def _eight_bits(array: Array) -> Array:
    """From more bits, [height, width, channels]. A narrow range is stretched from black to white.

    Cameras put 10 to 14 bits, or temperatures, in a small part of what the type can hold.
    """
    pixels = array.astype(np.float32, order="C")
    colours = 1 if array.shape[2] < 3 else 3
    colour, alpha = pixels[..., :colours], pixels[..., colours:]
    if not (finite := np.isfinite(colour)).all():
        colour[~finite] = colour[finite].min() if finite.any() else 0

    def full_range(values: Array) -> float:
        return 65535 if array.dtype.kind != "f" else 1 if values.max() <= 1 else 255

    # The median hides dead and hot pixels, but not a small object, as a percentile would.
    smooth = cv2.medianBlur(np.ascontiguousarray(colour), 3)
    typical = smooth if smooth.min() < smooth.max() else colour
    low, high, white = float(typical.min()), float(typical.max()), full_range(typical)
    is_wide = low >= 0 and high <= white and high - low >= WIDE_RANGE * white
    if is_wide or low == high:
        low, high = 0, white
    colour -= low
    colour *= 255 / (high - low)
    if alpha.size:
        alpha *= 255 / full_range(np.nan_to_num(alpha, copy=False))
    return pixels.round().clip(0, 255).astype(np.uint8)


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
        if name.lower().endswith(UNSUPPORTED_SUFFIXES):
            raise BadPicture(f"{name}: this format is not read; convert it to PNG") from None
        raise BadPicture(f"{name}: empty or not an image") from None
    except Image.DecompressionBombError:
        raise BadPicture(f"{name}: over this program's PIL.Image.MAX_IMAGE_PIXELS") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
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


def _decoded(image: Image.Image) -> Array:
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or not (file := image.fp):
        return _rgb(image)
    if _has_deep_colour(image):
        return _array_rgb(_deep_colour(file))
    try:
        return _rgb(image)
    except OSError:
        if isinstance(image, JpegImageFile) and not file.closed:
            pixels = _without_end_marker(file, bool(image.info.get("progressive")))
            if pixels is not None:
                return pixels
        raise


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow would keep only the high byte of each value."""
    if image.mode not in ("RGB", "RGBA") or image.tell():
        return False
    if isinstance(image, TiffImageFile):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _deep_colour(file: IO[bytes]) -> Array:
    """RGB or RGBA. Like Pillow, OpenCV turns a TIFF upright and leaves a PNG as it is stored."""
    file.seek(0)
    try:
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise OSError("damaged or truncated")
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _without_end_marker(file: IO[bytes], is_progressive: bool) -> Array | None:
    """Some cameras leave the marker out. Every pixel is there if what follows changes none."""
    file.seek(0)
    content, end = file.read().removesuffix(b"\xff"), b"\xff\xd9" if is_progressive else b""
    first, second = (
        _rgb(JpegImageFile(BytesIO(content + 16 * padding + end))) for padding in (b"\0", b"\xaa")
    )
    return first if np.array_equal(first, second) else None


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I") or image.mode == "F":
        return _array_rgb(np.asarray(image))  # Pillow's own conversion would clip
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, and nobody saw it while labelling.
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))

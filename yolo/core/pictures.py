"""Image files of any kind to upright RGB arrays, for extraction, training and prediction alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence, UnidentifiedImageError
from PIL.Image import Resampling, Transpose
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile

from yolo.core.boxes import Array, Size
from yolo.errors import UserError
from yolo.utils.text import read_bytes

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
STRIP_PIXELS = 2**20
SUBFILE_TYPE = ExifTags.Base.NewSubfileType  # its lowest bit marks a reduced copy
DECODING_ERRORS = OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, UserError

Picture = str | PathLike[str] | Array | Image.Image


class BadPicture(UserError):
    """An image that is missing or cannot be decoded."""


class Turn(NamedTuple):
    """What makes a stored picture upright, in the order to apply it."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


TURN_STEPS = Transpose.TRANSPOSE, Transpose.FLIP_LEFT_RIGHT, Transpose.FLIP_TOP_BOTTOM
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


class Opened:
    """A picture whose header is read, and whose pixels any thread may decode later.

    It holds a file's bytes, so the file may change meanwhile. Errors call it `name`.
    """

    def __init__(self, picture: Picture, name: str = "") -> None:
        if isinstance(picture, np.ndarray):
            picture = _array_rgb(picture)
        if not isinstance(picture, str | PathLike | Image.Image):
            kind = type(picture).__name__
            raise BadPicture(f"expected a path, an array or a PIL image, not {kind}")
        self.name, self.content = name or str(picture), b""
        with _explained(self.name):
            if not isinstance(picture, Image.Image):
                self.content = read_bytes(Path(picture))
                picture = _open(BytesIO(self.content))
            self.header = _header(picture, self.name)
            self.has_pages = bool(self.content) and getattr(picture, "is_animated", False)
        self.format = picture.format
        # Every viewer shows it as it is read here.
        self.is_plain = _is_plain(picture) and not any(self.header.turn)
        self._image: Image.Image | None = picture

    @property
    def held_bytes(self) -> int:
        return len(self.content) or 4 * self.header.stored[0] * self.header.stored[1]

    def read(self, size: Size) -> Array:
        """The upright picture as uint8 [height, width, 3].

        A large JPEG is decoded whole: its reduced forms would move boxes by several pixels.
        """
        return _as_array(self._upright(size))

    def copy(self) -> Image.Image:
        """Upright and RGB, to draw on."""
        return self._upright(self.header.upright).convert("RGB")

    def pages(self) -> Iterator[Array]:
        """Of a TIFF stack or an animation. Thumbnails and pyramid levels are no pages."""
        with _explained(self.name):
            for page in ImageSequence.Iterator(_open(BytesIO(self.content))):
                if not (page.tell() and Image.Image.getexif(page).get(SUBFILE_TYPE, 0) & 1):
                    yield read_resized(page, lambda size: size, self.name)[0]

    def _upright(self, size: Size) -> Image.Image:
        with _explained(self.name):
            image = self._image or _open(BytesIO(self.content))
            if self.content:  # a file's pixels are not kept, since they take far more room
                self._image = None
            turn = Turn() if self.format == "TIFF" else self.header.turn  # Pillow turns a TIFF
            return _resized(_decoded(image), size, turn)


def read_header(path: Path, name: str = "") -> Header:
    with _explained(name := name or str(path)), path.open("rb") as file:
        return _header(_open(file), name)


def read_resized(
    picture: Picture, size_for: Callable[[Size], Size], name: str = ""
) -> tuple[Array, Header]:
    """The upright picture as uint8 [height, width, 3], at `size_for` its upright size.

    Errors call it `name`. The pixels are never the caller's own array.
    """
    opened = Opened(picture, name)
    width, height = size_for(opened.header.upright)
    return opened.read((int(width), int(height))), opened.header


def read_square(picture: Picture, side: int, name: str = "") -> tuple[Array, Header]:
    """Stretched."""
    return read_resized(picture, lambda _: (side, side), name)


def read_upright(picture: Picture) -> Array:
    """uint8 [height, width, 3]."""
    return read_resized(picture, lambda size: size)[0]


def resized(pixels: Array, size: Size) -> Array:
    if pixels.shape[1::-1] == size:
        return pixels
    return _as_array(_resized(Image.fromarray(pixels), size, Turn()))


def turned(image: Image.Image, turn: Turn) -> Image.Image:
    for step in compress(TURN_STEPS, turn):
        image = image.transpose(step)
    return image


def _resized(image: Image.Image, size: Size, turn: Turn) -> Image.Image:
    """Whole blocks are averaged first: that is quick, and the same however the picture lies."""
    width, height = size[::-1] if turn.transpose else size
    grows = width > image.width or height > image.height
    block = _block_side(image.width, width), _block_side(image.height, height)
    image = turned(image if grows or block == (1, 1) else image.reduce(block), turn)
    if image.size == size:
        return image
    # Both average what they shrink. Hamming is as sharp as the mean of each pixel's area.
    return image.resize(size, Resampling.BILINEAR if grows else Resampling.HAMMING)


def _as_array(image: Image.Image) -> Array:
    """A large picture goes in strips, or Pillow would hold two more copies of it."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = pixels[top : top + rows]
        part = (
            image
            if strip.size == pixels.size
            else image.crop((0, top, image.width, top + len(strip)))
        )
        strip.data.cast("B")[:] = part.tobytes("raw", "RGB")
    return pixels


def _block_side(length: int, wanted: int) -> int:
    return next((side for side in range(length // wanted, 1, -1) if length % side == 0), 1)


def _array_rgb(array: Array) -> Image.Image:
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
    smooth = _median_of_nine(colour)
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


def _median_of_nine(values: Array) -> Array:
    """Over each pixel and its neighbours, from the sorted columns of three."""
    padded = np.pad(values, [(1, 1), (1, 1), (0, 0)], "edge")
    columns = _sorted_three(padded[:-2], padded[1:-1], padded[2:])
    lows, middles, highs = (_sorted_three(c[:, :-2], c[:, 1:-1], c[:, 2:]) for c in columns)
    return _sorted_three(lows[2], middles[1], highs[0])[1]


def _sorted_three(a: Array, b: Array, c: Array) -> tuple[Array, Array, Array]:
    low, high = np.minimum(a, b), np.maximum(a, b)
    return np.minimum(low, c), np.maximum(low, np.minimum(high, c)), np.maximum(high, c)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise BadPicture(f"{name}: missing") from None
    except UnidentifiedImageError:
        if name.lower().endswith(UNSUPPORTED_SUFFIXES):
            raise BadPicture(f"{name}: this format is not read; convert it to PNG") from None
        raise BadPicture(f"{name}: empty or not an image") from None
    except Image.DecompressionBombError:
        raise BadPicture(f"{name}: over this program's PIL.Image.MAX_IMAGE_PIXELS") from None
    except BadPicture:
        raise
    except DECODING_ERRORS as error:
        raise BadPicture(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None


def _open(file: IO[bytes]) -> Image.Image:
    """Pillow's own limit on pixels is the host's to set, and is below a phone's photographs.

    So the formats that such pictures come in are opened by their plugins, under MAX_PIXELS.
    """
    start = file.read(4)
    file.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return JpegImageFile(file)
    return PngImageFile(file) if start == b"\x89PNG" else Image.open(file, formats=FORMATS)


def check_pixel_count(size: Size, name: str) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise BadPicture(f"{name}: {size[0]} x {size[1]} is over {MAX_PIXELS // 10**6} megapixels")


def _header(image: Image.Image, name: str) -> Header:
    check_pixel_count(image.size, name)
    exif = Image.Image.getexif(image)  # PNG's own method would decode the whole picture
    turn = EXIF_TURNS.get(exif.get(ExifTags.Base.Orientation, 1), Turn())
    already_swapped = image.format == "TIFF" and turn.transpose
    return Header(image.size[::-1] if already_swapped else image.size, turn)


def _decoded(image: Image.Image) -> Image.Image:
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or not (file := image.fp):
        return _rgb(image)
    if _has_deep_colour(image):
        return _array_rgb(_deep_colour(file))
    try:
        return _rgb(image)
    except OSError:
        if isinstance(image, JpegImageFile) and not file.closed:
            whole = _without_end_marker(file, bool(image.info.get("progressive")))
            if whole is not None:
                return whole
        raise


def _is_plain(image: Image.Image) -> bool:
    is_deep = isinstance(image, ImageFile.ImageFile) and image.tile and _has_deep_colour(image)
    return image.mode in ("RGB", "L") and not (is_deep or image.has_transparency_data)


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow would keep only the high byte of each value."""
    if image.mode not in ("RGB", "RGBA") or image.tell():
        return False
    if isinstance(image, TiffImageFile):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _deep_colour(file: IO[bytes]) -> Array:
    """RGB or RGBA. Like Pillow, OpenCV turns a TIFF upright and leaves a PNG as it is stored."""
    try:
        import cv2
    except ImportError:
        raise OSError("16-bit colour needs `pip install opencv-python-headless`") from None
    file.seek(0)
    try:
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise OSError("damaged or truncated")
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _without_end_marker(file: IO[bytes], is_progressive: bool) -> Image.Image | None:
    """Some cameras leave the marker out. Every pixel is there if what follows changes none."""
    file.seek(0)
    content, end = file.read().removesuffix(b"\xff"), b"\xff\xd9" if is_progressive else b""
    first, second = (
        _rgb(JpegImageFile(BytesIO(content + 16 * padding + end))) for padding in (b"\0", b"\xaa")
    )
    return first if first == second else None


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        return _array_rgb(np.asarray(image))  # Pillow's own conversion would clip
    image.load()
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary, and nobody saw it while labelling.
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode in ("RGB", "RGBX") else image.convert("RGB")

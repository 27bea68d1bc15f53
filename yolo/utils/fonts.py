"""Text on pictures. It does without importing matplotlib, which is slow to load."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from PIL import ImageFont

FONT = "mpl-data/fonts/ttf/DejaVuSans.ttf"
LONGEST_NAME = 24


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """The light install has no matplotlib, and so only Pillow's font, which has fewer letters."""
    if not (matplotlib := find_spec("matplotlib")):
        return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size))
    return ImageFont.truetype(Path(str(matplotlib.origin)).parent / FONT, size)


def short(name: str) -> str:
    """Both ends stay, since long names often differ only in one."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"

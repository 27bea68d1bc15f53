"""Text on pictures. It does without importing matplotlib, which is slow to load."""

from functools import cache
from importlib.metadata import distribution

from PIL import ImageFont

FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
LONGEST_NAME = 24


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(FONT)), size)


def short(name: str) -> str:
    """Both ends stay, since long names often differ only in one."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"

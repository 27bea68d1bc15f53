"""Reading users' text files and comparing the names in them."""

import json
import re
import unicodedata
from pathlib import Path

from yolo.errors import UserError

MAX_TEXT_BYTES = 4 * 2**30
MAX_LABEL_BYTES = 64 * 2**20  # of one image's labels
GLIMPSE_BYTES = 2**16
INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]")


def check_size(name: object, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"{name}: {size:,} bytes is over the limit of {limit // 2**20:,} MiB")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    check_size(path, path.stat().st_size, limit)
    return path.read_bytes()


def decode(content: bytes, name: object) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise UserError(f"{name}: byte {error.start} is not UTF-8; save it as UTF-8") from None


def glimpse(content: bytes) -> str:
    """The start of a file of any kind, only to tell what it is."""
    return content[:GLIMPSE_BYTES].decode(json.detect_encoding(content), "replace")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def read_lines(path: Path, limit: int = MAX_TEXT_BYTES) -> list[tuple[int, str]]:
    return numbered_lines(read_text(path, limit))


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line]


def tidy(name: str) -> str:
    """A name without stray spaces or control characters, its accents composed."""
    return unicodedata.normalize("NFC", " ".join(INVISIBLE.sub(" ", name).split()))


def name_key(name: str) -> str:
    """Equal for all spellings of one name."""
    return tidy(name).casefold()

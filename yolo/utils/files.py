"""Writing files that are whole or absent, whatever stops the program."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

MAX_NAME_BYTES = 255


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A full disk leaves no stump, and a killed program only a hidden one."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def fitting(stem: str, room: int) -> str:
    """With `room` bytes left for a suffix. A name that is too long ends in a hash of the whole."""
    encoded, limit = os.fsencode(stem), MAX_NAME_BYTES - room
    if len(encoded) <= limit:
        return stem
    return (
        f"{encoded[: limit - 9].decode(errors='ignore')}~{hashlib.sha256(encoded).hexdigest()[:8]}"
    )

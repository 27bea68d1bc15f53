"""Which model and data a report is about, each with the command that checks it."""

import hashlib
import shlex
from pathlib import Path
from typing import NamedTuple


class Checksum(NamedTuple):
    sha256: str
    command: str


def checksum(path: Path) -> Checksum:
    """Of a file, or of a folder's files joined in order. The command shows `path` as given."""
    name = shlex.quote(path.as_posix())
    if not path.is_dir():
        with path.open("rb") as stream:
            return Checksum(hashlib.file_digest(stream, "sha256").hexdigest(), f"sha256sum {name}")
    digest = hashlib.sha256()
    for file in sorted(path.rglob("[!.]*"), key=Path.as_posix):
        if file.is_file():
            digest.update(file.read_bytes())
    command = f"find {name} -type f ! -name '.*' | LC_ALL=C sort | xargs cat | sha256sum"
    return Checksum(digest.hexdigest(), command)

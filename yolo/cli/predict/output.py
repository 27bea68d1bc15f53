"""The folder of results. Whenever a run stops, what it holds is readable and plainly partial."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Self

from yolo.cli.predict.inputs import Source
from yolo.core.pictures import Opened
from yolo.data.tree import OUTPUT_MARK
from yolo.errors import UserError
from yolo.inference.prediction import Prediction

DEFAULT_FOLDER = "predictions"
INCOMPLETE = "INCOMPLETE.txt"
NOTICE = (
    "This run of `yolo-dvc predict` is still going, or it stopped early.\n"
    "The files here hold the pictures that it finished. A whole run removes this file.\n"
)


class Result(NamedTuple):
    source: Source
    picture: Opened
    found: Prediction


Write = Callable[[Result], None]
Writer = AbstractContextManager[Write]


class Output:
    """A new or empty folder, so that neither an input nor a corrected label is ever replaced."""

    def __init__(self, wanted: Path | None) -> None:
        folder, number = wanted or Path(DEFAULT_FOLDER), 1
        while not wanted and folder.exists():
            number += 1
            folder = Path(f"{DEFAULT_FOLDER}-{number}")
        if ".." in folder.parts:  # `new/..` does not exist, until `new` is made
            folder = folder.resolve()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is in use, and nothing is overwritten: name a new folder")
        self.folder, self._partial = folder, list[Path]()

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / INCOMPLETE).write_text(NOTICE)
        (self.folder / OUTPUT_MARK).touch()
        (self.folder / ".gitignore").write_text("*\n")  # drawn pictures are the user's photographs

    def partial(self, name: str) -> Path:
        """Where a file that covers the whole run lies until that ends."""
        self._partial.append(path := self.folder / name)
        path.parent.mkdir(exist_ok=True)
        return partial_path(path)

    def complete(self) -> None:
        for path in self._partial:
            partial_path(path).rename(path)
        (self.folder / INCOMPLETE).unlink()


def partial_path(path: Path) -> Path:
    return path.with_suffix(f".partial{path.suffix}")


class Journal:
    """A text file that grows by whole records, each at once on disk and followed by `ending`."""

    def __init__(self, path: Path, start: str, ending: str = "") -> None:
        self.path, self._file = path, path.open("xb", buffering=0)
        self._length, self._ending = 0, ending.encode()
        self.append(start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, text: str) -> None:
        record = text.encode(errors="surrogateescape")
        try:
            self._write(record + self._ending)
        except BaseException as error:  # a full disk takes a part of it
            self._file.truncate(self._length + len(self._ending))
            self._write(self._ending)
            if isinstance(error, OSError):
                error.filename = str(self.path)
            raise
        self._length += len(record)

    def _write(self, content: bytes) -> None:
        self._file.seek(self._length)
        while content:
            content = content[self._file.write(content) :]

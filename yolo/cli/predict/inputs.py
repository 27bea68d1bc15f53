"""Finding the pictures and videos that the user named, and accounting for every other file."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from yolo.core.pictures import SUFFIXES, UNSUPPORTED_SUFFIXES
from yolo.data.tree import OUTPUT_MARK
from yolo.errors import listing
from yolo.inference import video


class Source(NamedTuple):
    location: Path | str | int  # a file as the user gave it, a stream's address or a camera
    title: str  # for results and messages: it holds no password
    name: Path  # for files: below the folder that holds all the inputs


class Inputs:
    """Each file once, in the order given, and a folder's by name. Faults go to `report`."""

    def __init__(self, arguments: Sequence[str], report: Callable[[object], None]) -> None:
        self._report = report
        self._left_out: dict[str, list[Path]] = defaultdict(list)
        found: dict[Path | str | int, Path | None] = {}
        roots = []
        for argument in arguments:
            if video.ADDRESS.match(argument):
                found[argument] = None
            elif not (given := Path(argument)).exists() and argument.isdecimal():
                found[int(argument)] = None
            elif not given.exists():
                report(f"{given}: missing")
            elif paths := list(self._walk(given)) if given.is_dir() else [given]:
                roots.append(_whole(given) if given.is_dir() else _whole(given).parent)
                for path in paths:
                    found.setdefault(_whole(path), path)
            else:
                report(f"{given}: holds no images or videos")

        root, self.sources = os.path.commonpath(roots) if roots else "", list[Source]()
        titles: list[str] = []
        for key, file in found.items():
            if file:
                self.sources.append(Source(file, str(file), Path(str(key)).relative_to(root)))
                continue
            titles.append(title := video.public_name(key))
            title += f" ({titles.count(title)})" if titles.count(title) > 1 else ""
            self.sources.append(Source(key, title, Path(re.sub(r"[^\w.]+", "-", title).strip("-"))))

    def account(self) -> list[str]:
        return [
            f"Left out {len(paths)} {reason}: {listing(paths, 5)}"
            for reason, paths in self._left_out.items()
        ]

    def _walk(self, root: Path) -> Iterator[Path]:
        seen: set[Path] = set()
        for place, subfolders, files in os.walk(root, onerror=self._report, followlinks=True):
            folder = Path(place)
            is_output = bool(seen) and OUTPUT_MARK in files
            if is_output:
                self._left_out["of earlier results"].append(folder)
            if is_output or folder.resolve() in seen:
                subfolders.clear()
                continue
            seen.add(folder.resolve())
            for name in sorted(name for name in (*files, *subfolders) if name.startswith(".")):
                self._left_out["hidden"].append(folder / name)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for path in (folder / name for name in sorted(files) if not name.startswith(".")):
                suffix = path.suffix.lower()
                if suffix in SUFFIXES + video.SUFFIXES + UNSUPPORTED_SUFFIXES:
                    yield path
                else:
                    kind = f"{suffix} files" if suffix else "files without a suffix"
                    self._left_out[f"{kind}, as no known picture or video"].append(path)


def _whole(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))

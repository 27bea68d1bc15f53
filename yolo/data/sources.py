"""What `data.source` can name: a dataset folder, the generated sample, or a pinned COCO."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from yolo.config.schema import read_yaml, validate
from yolo.config.settings import Settings
from yolo.data.dataset import Dataset
from yolo.data.folder.read import read_folder
from yolo.data.sample import SampleSource, write_sample
from yolo.errors import UserError


@contextmanager
def open_source(path: Path, settings: Settings) -> Iterator[Dataset]:
    """The dataset's images can be read until the block ends."""
    if path.is_dir():
        yield read_folder(path)
        return
    content = read_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else {}
    if content.get("kind") == "sample":
        with TemporaryDirectory() as folder:
            write_sample(validate(SampleSource, content, path), Path(folder), settings.workers)
            yield replace(read_folder(Path(folder)), synthetic=True)
    elif content.get("kind") == "coco":
        from yolo.data.pinned import PinnedSource, read_pinned  # its HTTP client is slow to import

        yield read_pinned(validate(PinnedSource, content, path), path.parent, settings.cache)
    else:
        raise UserError(
            f"data.source: {path} is no source file (a .yaml with `kind: sample` or `kind: coco`). "
            "For your own dataset, name its whole folder, unpacked, so that DVC sees every change"
        )

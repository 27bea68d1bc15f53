"""The files that a project is made of. They are this repository's own; the wheel carries them."""

import hashlib
import json
from pathlib import Path

import yolo
from yolo.errors import UserError

PACKAGE = Path(yolo.__file__).parent
# `upgrade` replaces these.
CODE = ("yolo", "stages", "dvc.yaml", "requirements.txt", ".dvc/plots")
# These are the user's from the start.
STARTERS = (
    *(
        "params.yaml",
        ".gitignore",
        ".gitattributes",
        ".dvcignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ),
    *("data/sample.yaml", "data/coco2014.yaml", "data/coco2017.yaml", "weights/README.md"),
)
STAMP = ".yolo-dvc.json"  # the version and the checksums of the code as it was laid out


def template_files(names: tuple[str, ...]) -> dict[str, bytes]:
    in_wheel = PACKAGE.with_name("yolo_dvc_template")  # a checkout has the files in place
    if not (in_wheel.is_dir() or PACKAGE.with_name("stages").is_dir()):
        raise UserError("a project needs the plain install, and this is the light one")
    files = {}
    for name in names:
        root = in_wheel if in_wheel.is_dir() and name != PACKAGE.name else PACKAGE.parent
        for path in sorted((root / name).rglob("*")) if (root / name).is_dir() else [root / name]:
            if not path.is_dir() and "__pycache__" not in path.parts:
                files[path.relative_to(root).as_posix()] = path.read_bytes()
    return files


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def stamp(code: dict[str, bytes]) -> bytes:
    files = {name: checksum(content) for name, content in code.items()}
    return (json.dumps({"version": yolo.__version__, "files": files}, indent=1) + "\n").encode()


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

"""Putting a project's dataset and starting weights under DVC.

What a light install lacks is imported late, so that `init` there can say what is wrong.
"""

import io
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from yolo.app.paths import DATASET, PIPELINE, WEIGHTS
from yolo.cli.project import git
from yolo.config.schema import read_yaml
from yolo.data.dataset import LAYOUT_FILE
from yolo.data.tree import OUTPUT_MARK, FileTree
from yolo.errors import UserError
from yolo.presets import Choice
from yolo.utils.progress import progress_bar
from yolo.utils.text import read_text, tidy

VERSIONED_SOURCE = {
    "data.source": Choice(DATASET.as_posix(), "DVC versions it; `yolo-dvc add` adds a batch")
}
STAGES_WITH_PICTURES = ("extract", "plot")


def dvc(project: Path, *arguments: str) -> str:
    command = [sys.executable, "-P", "-m", "dvc", *arguments]
    result = subprocess.run(
        command,
        cwd=project,
        env=os.environ | {"DVC_NO_ANALYTICS": "1"},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        raise UserError(f"dvc {' '.join(arguments)} failed in {project}: {result.stderr.strip()}")
    return result.stdout


def part_name(name: str) -> str:
    """One folder's name, which is not hidden and means the same on every system."""
    return re.sub(r'[<>:"/\\|?*]', "-", tidy(name)).strip(". ") or "part"


def copy_dataset(source: Path, target: Path) -> None:
    """Whole or not at all, and by reflinks where the disk has them.

    Never by hard links, through which DVC or a later edit would change the user's own files.
    """
    from dvc_objects.fs.utils import copyfile

    tree = FileTree(source)
    marks = [f"{folder}/{OUTPUT_MARK}" for folder in tree.prediction_folders]
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as temporary:
        copy = Path(temporary, "copy")
        for folder in {(copy / name).parent for name in tree.files + marks}:
            folder.mkdir(parents=True, exist_ok=True)
        for name in progress_bar(tree.files + marks, desc="Copying", unit="file", delay=1):
            if (source / name).exists():  # a broken link is a missing file
                copyfile(str(source / name), str(copy / name))
        copy.rename(target)


def gitignore_entry(dataset: Path, project: Path) -> bytes:
    """For the user's own folder, if it lies in the project."""
    if not (dataset.is_dir() and dataset.is_relative_to(project)):
        return b""
    pattern = re.sub(r"([][*?\\ ])", r"\\\1", dataset.relative_to(project).as_posix())
    return os.fsencode(f"\n# A dataset.\n/{pattern}/\n")


def list_part(dataset: Path, name: str) -> None:
    """After the earlier parts, and with the user's comments kept."""
    from ruamel.yaml import YAML

    path, yaml, written = dataset / LAYOUT_FILE, YAML(typ="rt"), io.StringIO()
    new = "# Each is a dataset by itself. The oldest comes first.\nparts: []\n"
    layout = yaml.load(read_text(path) if path.exists() else new)
    parts = layout["parts"]
    layout["parts"] = [*(parts if isinstance(parts, list) else [parts]), name]
    yaml.dump(layout, written)
    path.unlink(missing_ok=True)  # it may be a link into DVC's cache
    path.write_text(written.getvalue(), encoding="utf-8")


def untrack_weights_readme(project: Path) -> bool:
    """Whether DVC should now take the whole folder, and so any file that is put there later."""
    readme = (WEIGHTS / "README.md").as_posix()
    in_git = set(git(project, "ls-files", "--", str(WEIGHTS)).splitlines())
    folder = project / WEIGHTS
    if in_git - {readme} or not folder.is_dir() or any(folder.rglob("*.dvc")):
        return False  # the user tracks its files one by one
    if (project / f"{WEIGHTS}.dvc").exists():
        return False
    git(project, "rm", "--cached", "--ignore-unmatch", "--", readme)
    return True


def is_private(project: Path) -> bool:
    outs = read_yaml(project / PIPELINE).get("stages", {}).get("extract", {}).get("outs", [])
    flags = [flags for out in outs if isinstance(out, dict) for flags in out.values()]
    return any(isinstance(one, dict) and one.get("push") == "false" for one in flags)


def private_pipeline(pipeline: bytes) -> bytes:
    """dvc.yaml, but `dvc push` leaves out every output that shows the dataset's pictures."""
    from ruamel.yaml import YAML

    yaml, written = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 2**20
    yaml.indent(sequence=4, offset=2)
    content = yaml.load(pipeline)
    for name in STAGES_WITH_PICTURES:
        stage = content["stages"][name]
        stage["outs"] = [{out: {"push": False}} for out in stage["outs"]]
    yaml.dump(content, written)
    return written.getvalue().encode()

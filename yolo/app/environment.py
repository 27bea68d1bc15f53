"""Saying when the installed packages are not those that a project pins."""

import logging
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from yolo.errors import listing

PIN = re.compile(r"^([\w.-]+)==([^\s;#+]+)[^;\n]*$", re.MULTILINE)

logger = logging.getLogger(__name__)


def warn_of_other_versions(requirements: Path) -> None:
    """DVC knows only the file, so it would record results under versions that did not make them."""
    differences = [
        f"{name} is {found}, not {pinned}"
        for name, pinned in PIN.findall(requirements.read_text("utf-8"))
        if (found := _installed(name)) != pinned
    ]
    if differences:
        logger.warning(
            f"This environment differs from {requirements}, so results may too: "
            f"{listing(differences, 6, '; ')}. `pip install -r {requirements}` mends that."
        )


def _installed(name: str) -> str:
    try:
        return version(name).partition("+")[0]  # torch's CPU and CUDA builds are one release
    except PackageNotFoundError:
        return "absent"

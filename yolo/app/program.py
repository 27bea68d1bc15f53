"""How a stage or command starts, logs and fails."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from yolo.errors import UserError
from yolo.utils import progress

NOT_IN_LIGHT_INSTALL = (
    "torch",
    "torchvision",
    "timm",
    "dvc",
    "cv2",
    "matplotlib",
    "jinja2",
    "ruamel",
)


@contextmanager
def entry_point() -> Iterator[None]:
    """Any name can be printed, and bad input ends in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when timm imports the hub client
    Image.MAX_IMAGE_PIXELS = None  # pictures.MAX_PIXELS applies, which allows a phone's 200 MP
    atexit.register(gc.freeze)  # a last collection of all that torch imports would take a second
    try:
        with console_output():
            yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in NOT_IN_LIGHT_INSTALL:
            raise
        sys.exit(f"error: this needs {package}, which a light install lacks: see docs/shipping.md")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def console_output() -> Iterator[None]:
    """Show the library's log and progress bars. Of torchrun's processes, only the first does."""
    logger, handler = logging.getLogger("yolo"), logging.StreamHandler(sys.stdout)
    level, progress.enabled = logger.level, os.environ.get("RANK", "0") == "0"
    logger.setLevel(logging.INFO if progress.enabled else logging.ERROR)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        progress.enabled = False

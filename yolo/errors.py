"""The error that users see as a message instead of a traceback."""

import atexit
import gc
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or a bad setting. The message names the cause and, if known, the fix."""


@contextmanager
def entry_point() -> Iterator[None]:
    """Around a stage or command: any name can be printed, and bad input ends in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    atexit.register(gc.freeze)  # a last collection of all that torch imports would take a second
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def listing(items: Iterable[object], most: int = 20, separator: str = ", ") -> str:
    """Join items for a message, counting those past `most`."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - most} more"] if len(texts) > most else []
    return separator.join(texts[:most] + rest)

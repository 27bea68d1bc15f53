"""The error that users see as a message instead of a traceback."""

from collections.abc import Iterable


class UserError(Exception):
    """Bad input or a bad setting. The message names the cause and, if known, the fix."""


def listing(items: Iterable[object], limit: int = 20, separator: str = ", ") -> str:
    """Join items for a message, counting those past `limit`."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - limit} more"] if len(texts) > limit else []
    return separator.join(texts[:limit] + rest)

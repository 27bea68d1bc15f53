"""Progress bars, which only our own programs turn on."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

enabled = False


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # tqdm's own would leave a thread running


def progress_bar(items: Iterable[Any] | None = None, **options: Any) -> "tqdm[Any]":
    return _Bar(items, disable=not enabled, **options)

"""Threads for work that waits on disks, networks and image codecs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    ahead: int = 256,
    weight: Callable[[Item], int] = lambda _: 1,
) -> Iterator[Result]:
    """Results in order, of a `weight` of at most `ahead` in memory.

    An error cancels what has not started.
    """
    pool, waiting = ThreadPoolExecutor(workers), 0
    pending: deque[tuple[Future[Result], int]] = deque()
    try:
        for item in items:
            pending.append((pool.submit(work, item), weight(item)))
            waiting += pending[-1][1]
            while waiting > ahead:
                waiting -= pending[0][1]
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_batches(
    items: Iterable[Item], size: int, weight: Callable[[Item], int] = lambda _: 1
) -> Iterator[list[Item]]:
    """A batch ends as soon as its `weight` reaches `size`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        if (total := total + weight(item)) >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch

"""Whole-column work on several cores. Arrow, NumPy and the compressor release Python's lock while they work.

Each call has threads of its own, since a pool that outlives a fork would hang the child.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
# Each thread needs memory, and a worker runs several tasks.
THREADS = min(os.cpu_count() or 1, 4)
# On shorter columns, threads cost more than they save.
MANY_ROWS = 20_000


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, in order. Only a few items are taken ahead of the results, so memory stays flat."""
    with ThreadPoolExecutor(THREADS) as pool:
        coming: deque[Future[R]] = deque()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > THREADS:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def by_column(work: Callable[[str], R], names: Iterable[str], rows: int) -> dict[str, R]:
    """The result for each name, worked out in threads if the columns are long."""
    names = list(names)
    if rows < MANY_ROWS:
        return {name: work(name) for name in names}
    with ThreadPoolExecutor(THREADS) as pool:
        return dict(zip(names, pool.map(work, names), strict=True))

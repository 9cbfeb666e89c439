"""The threads of one rank. Kernels and NumPy release the GIL, so they run side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A rank's pool of `count` threads. With a count of 1, all work runs in the caller.

    Work that is given to it must not send messages or use a `Store`. Only the thread that made the
    pool may do that.
    """

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, "partree") if count > 1 else None

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Apply `work` to each item, and give the results in order.

        If the caller stops reading early, work that has not begun is dropped.
        """
        if self._pool is None:
            return map(work, items)
        listed = list(items)
        if len(listed) > self.count:
            return self._pool.map(work, listed)
        # The caller takes the first, since waking a thread can take as long as a small item.
        others = [self._pool.submit(work, item) for item in listed[1:]]
        try:
            first = list(map(work, listed[:1]))
        finally:
            wait(others)
        return iter(first + [each.result() for each in others])

    def stream(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Do as `map` does, but take only as many items ahead as keep the threads busy."""
        if self._pool is None:
            yield from map(work, items)
            return
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(work, item))
            if len(pending) > self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, work: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Apply `work` to each item for its effects, and wait until all are done."""
        deque(self.map(work, items), maxlen=0)


def runs_of_even_work(work: NDArray[Any], parts: int) -> list[range]:
    """Cut items into between 1 and `parts` consecutive runs that have about equal work.

    `work` has the cost of each item.
    """
    if parts == 1 or len(work) < 2:
        return [range(len(work))]
    middles = np.cumsum(work) - work / 2
    edges = middles.searchsorted(np.arange(1, parts) * (work.sum() / parts)).tolist()
    return [range(*ends) for ends in pairwise(sorted({0, *edges, len(work)}))]

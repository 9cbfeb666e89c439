"""The clock of a run's report. It stands still while a kernel is compiled or loaded in mid-run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[float] = []


def now() -> float:
    """Return a time in seconds that leaves out all pauses. Only differences have a meaning."""
    return time.perf_counter() - paused_seconds()


def paused_seconds() -> float:
    """Return how long the clock has stood still since this process began."""
    return sum(_pauses)


@contextmanager
def paused() -> Iterator[None]:
    """Leave the time of a block out of `now`."""
    started = time.perf_counter()
    try:
        yield
    finally:
        _pauses.append(time.perf_counter() - started)

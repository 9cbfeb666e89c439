"""Read a run of items that may lie in several blocks."""

from bisect import bisect_right
from typing import Any

from numpy.typing import NDArray

from partree.storage.buckets import join
from partree.storage.store import Block


def read_run(
    blocks: list[Block], starts: list[int], place: int, start: int, stop: int
) -> NDArray[Any]:
    """Items `start` to `stop` of an array that runs through blocks, which begin at `starts`."""
    first = min(bisect_right(starts, start), len(blocks)) - 1
    last = max(min(bisect_right(starts, stop - 1), len(blocks)) - 1, first)
    parts = [
        blocks[i].read(place, max(start - starts[i], 0), max(stop - starts[i], 0))
        for i in range(first, last + 1)
    ]
    return join(parts)

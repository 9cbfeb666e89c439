"""Read a run of items that may lie in several blocks."""

from bisect import bisect_right
from typing import Any

from numpy.typing import NDArray

from partree.storage.piles import join
from partree.storage.store import Block


def read_run(
    blocks: list[Block], starts: list[int], place: int, start: int, stop: int
) -> NDArray[Any]:
    """Read items `start` to `stop` of an array that is spread over several blocks.

    It is the array at index `place` of each block, and block i begins with item `starts[i]`.
    """
    first = min(bisect_right(starts, start), len(blocks)) - 1
    last = max(min(bisect_right(starts, stop - 1), len(blocks)) - 1, first)
    parts = [
        blocks[i].read(place, max(start - starts[i], 0), max(stop - starts[i], 0))
        for i in range(first, last + 1)
    ]
    return join(parts)

"""Group items by the rank that they must go to.

That rank is the item's *owner*. A *section* is the part of a sorted list that one rank holds.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import ColumnValues, Entries, Floats, Ints, Offsets, WideColumnBits, at
from partree.kernels.jit import inlined, kernel

_BLOCK = 1024
_FEW_RANKS = 4


class Splitters(NamedTuple):
    """The (value, row id) at which the section of each rank after the first begins."""

    values: Floats
    rows: Ints


@kernel
def find_owners(rows: Ints, first_rows: Offsets, owners: Ints, sizes: Offsets) -> None:
    """Write to `owners` the rank that holds each row id, and add 1 to that rank's item of `sizes`.

    `first_rows[r]` is rank r's first row id.
    """
    for i in range(rows.size):
        rank, span = 0, sizes.size
        while span > 1:
            half = span >> 1
            rank += half * (first_rows[at(rank + half)] <= rows[i])
            span -= half
        owners[i] = rank
        sizes[at(rank)] += 1


@kernel
def dealing_order(owners: Ints, cursors: Offsets, order: Offsets) -> None:
    """Write a stable argsort of `owners`. `cursors` come in as where each rank's items start."""
    for i in range(owners.size):
        order[at(cursors[at(owners[i])])] = i
        cursors[at(owners[i])] += 1


@kernel
def find_sections(
    values: ColumnValues, first_row: int, splitters: Splitters, owners: Ints, sizes: Offsets
) -> None:
    """Find the rank whose section holds each value, and add to each rank's `sizes`.

    A block's binary searches go in step, so that they are vectorised and never branch.
    """
    for start in range(0, values.size, _BLOCK):
        block, ranks = values[start : start + _BLOCK], owners[start : start + _BLOCK]
        span = sizes.size
        half = span >> 1
        value, row = splitters.values[half - 1], splitters.rows[half - 1] - first_row - start
        for i in range(block.size):
            ranks[i] = half * _reaches(block[i], i, value, row)
        span -= half
        while span > 1:
            half = span >> 1
            for i in range(block.size):
                place = at(ranks[i] + half - 1)
                value, row = splitters.values[place], splitters.rows[place] - first_row - start
                ranks[i] += half * _reaches(block[i], i, value, row)
            span -= half
        if sizes.size <= _FEW_RANKS:  # a histogram of few bins would wait on its own stores
            for rank in range(sizes.size):
                count = 0
                for i in range(block.size):
                    count += ranks[i] == rank
                sizes[rank] += count
        else:
            for i in range(block.size):
                sizes[at(ranks[i])] += 1


@kernel
def deal_words(words: WideColumnBits, owners: Ints, cursors: Offsets, dealt: Entries) -> None:
    """Group 8-byte items by owner, stably. `cursors` come in as where each rank's items start."""
    for i in range(words.size):
        position = cursors[at(owners[i])]
        cursors[at(owners[i])] = position + 1
        dealt[at(position)] = words[i]


@inlined
def _reaches(value: float, row: int, splitter: float, splitter_row: int) -> bool:
    """Say whether (value, row) sorts at or after a splitter. Missing values come last."""
    missing, splitter_missing = np.isnan(value), np.isnan(splitter)
    above = (value > splitter) | (missing & ~splitter_missing)
    tied = (value == splitter) | (missing & splitter_missing)
    return bool(above | (tied & (row >= splitter_row)))

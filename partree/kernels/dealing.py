"""Group items by the rank that they must go to."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import ColumnValues, Floats, Ints, Offsets, WritableValues, at
from partree.kernels.jit import inlined, kernel


class Splitters(NamedTuple):
    """The (value, row id) at which the section of each rank after the first begins."""

    values: Floats
    rows: Ints


@kernel
def find_owners(rows: Ints, first_rows: Offsets, owners: Ints, sizes: Offsets) -> None:
    """The rank whose block holds each row, and how many each rank gets."""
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
    """A stable argsort of `owners`, given where each rank's items start."""
    for i in range(owners.size):
        order[at(cursors[at(owners[i])])] = i
        cursors[at(owners[i])] += 1


@kernel
def find_sections(
    values: ColumnValues, first_row: int, splitters: Splitters, owners: Ints, sizes: Offsets
) -> None:
    """The rank whose section of the sorted list holds each value, and how many each rank gets."""
    for i in range(values.size):
        rank, span = 0, sizes.size
        while span > 1:
            half = span >> 1
            rank += half * _reaches(values[i], first_row + i, splitters, rank + half - 1)
            span -= half
        owners[i] = rank
        sizes[at(rank)] += 1


@kernel
def deal_values(
    values: ColumnValues,
    owners: Ints,
    first_row: int,
    cursors: Offsets,
    dealt_values: WritableValues,
    dealt_rows: Ints,
) -> None:
    for i in range(values.size):
        place = cursors[at(owners[i])]
        cursors[at(owners[i])] = place + 1
        dealt_values[at(place)] = values[i]
        dealt_rows[at(place)] = first_row + i


@inlined
def _reaches(value: float, row: int, splitters: Splitters, index: int) -> bool:
    """Whether (value, row) sorts at or after a splitter. Missing values come last."""
    splitter = splitters.values[at(index)]
    missing, splitter_missing = np.isnan(value), np.isnan(splitter)
    above = (value > splitter) | (missing & ~splitter_missing)
    tied = (value == splitter) | (missing & splitter_missing)
    return bool(above | (tied & (row >= splitters.rows[at(index)])))

"""A forest's table, and the sorted list of one column in one node, which is made when needed."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Entries, Flags, Floats, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, Packing
from partree.kernels.jit import helper, inlined, view

DIGIT_BITS = 11
_MOST_INSERTED = 16  # entries that are sorted by insertion alone
_MOST_SPREAD = 256  # entries that are spread over as many bins, and then sorted by insertion


class KeyedTable(NamedTuple):
    """A key is a category's code, or a number's place among its column's distinct values."""

    keys: IntTable  # (columns, rows)
    is_categorical: Flags
    values: Floats  # by key, for one numeric column after another, with NaN last
    value_starts: Offsets
    packing: Packing


@view
def list_of(table: KeyedTable, column: int, entries: Entries) -> NodeLists:
    values = table.values[table.value_starts[column] : table.value_starts[column + 1]]
    return NodeLists(entries, table.value_starts, values, table.packing)


@inlined
def missing_key(table: KeyedTable, column: int) -> int:
    """Of a numeric column, or -1 if it has no missing value."""
    start, stop = table.value_starts[column], table.value_starts[column + 1]
    return int(stop - start - 1) if np.isnan(table.values[stop - 1]) else -1


@helper
def sort_entries(entries: Entries, shift: int, spare: Entries, bins: Ints) -> bool:
    """By their keys, which start at bit `shift`. False if all have one key, and so no split."""
    low, high, size = 2**31, 0, entries.size
    for i in range(size):
        low, high = min(low, entries[i] >> shift), max(high, entries[i] >> shift)
    if low >= high:
        return False
    base, key_bits = low << shift, bit_length(high - low)
    if size > _MOST_SPREAD:
        passes = -(-key_bits // min(bit_length(size), DIGIT_BITS))
        bits = -(-key_bits // passes)
        for done in range(0, key_bits, bits):
            _sort_by_digit(entries, base, shift + done, bits, spare, bins)
        return True
    if size > _MOST_INSERTED:
        bits = min(key_bits, bit_length(size))
        _sort_by_digit(entries, base, shift + key_bits - bits, bits, spare, bins)
    for i in range(1, size):
        entry, hole = entries[i], i
        while hole and entries[at(hole - 1)] > entry:
            entries[at(hole)] = entries[at(hole - 1)]
            hole -= 1
        entries[at(hole)] = entry
    return True


@helper
def _sort_by_digit(
    entries: Entries, base: int, shift: int, bits: int, spare: Entries, bins: Ints
) -> None:
    """A stable counting sort, by these bits of each entry's distance from `base`."""
    mask, start = (1 << bits) - 1, 0
    for digit in range(mask + 1):
        bins[digit] = 0
    for i in range(entries.size):
        spare[i] = entries[i]
        bins[at((entries[i] - base) >> shift & mask)] += 1
    for digit in range(mask + 1):
        bins[digit], start = start, start + bins[digit]
    for i in range(entries.size):
        place = at((spare[i] - base) >> shift & mask)
        entries[at(bins[place])] = spare[i]
        bins[place] += 1


@inlined
def bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits

"""The entries of an attribute list: one int64 for each row.

    | 0 | key | label | row id |
          ^ key_shift   ^ row_bits

A *key* is the index of the entry's value among the sorted distinct values on this rank, so a scan
sees whether two neighbours differ without reading the values. In a categorical list it is the
category's code. Each field is as wide as the data needs.
"""

from typing import NamedTuple

from partree.kernels.arrays import Entries, Floats, Ints, Offsets, at
from partree.kernels.jit import inlined, view


class Packing(NamedTuple):
    """The bits at which an entry's label and its key start."""

    row_bits: int
    key_shift: int


def packing_for(rows: int, classes: int) -> Packing:
    row_bits = (rows - 1).bit_length()
    return Packing(row_bits, row_bits + (classes - 1).bit_length())


def most_keys(packing: Packing) -> int:
    """Return how many distinct values the key field can tell apart."""
    return 1 << (63 - packing.key_shift)


class NodeLists(NamedTuple):
    """This rank's part of one attribute list, grouped by open node and sorted within each."""

    entries: Entries
    starts: Offsets  # (open nodes + 1,)
    values: Floats  # by key, ascending; NaN, for missing, comes last
    packing: Packing


@inlined
def row_of(entry: int, packing: Packing) -> int:
    return entry & ((1 << packing.row_bits) - 1)


@inlined
def label_of(entry: int, packing: Packing) -> int:
    return (entry & ((1 << packing.key_shift) - 1)) >> packing.row_bits


@inlined
def key_of(entry: int, packing: Packing) -> int:
    return entry >> packing.key_shift


@view
def entries_of(lists: NodeLists, node: int) -> Entries:
    return lists.entries[lists.starts[node] : lists.starts[node + 1]]


@inlined
def count_second_class(entries: Entries, packing: Packing) -> int:
    """Count the entries of label 1, of two classes. Unlike a histogram, this is vectorised."""
    label_bit = 1 << packing.row_bits
    total = 0
    for i in range(entries.size):
        total += entries[i] & label_bit
    return total >> packing.row_bits


@inlined
def add_labels(entries: Entries, packing: Packing, counts: Ints) -> None:
    """Add the entries to the class counts in `counts`."""
    if counts.size == 2:
        second = count_second_class(entries, packing)
        counts[0] += entries.size - second
        counts[1] += second
    else:
        for i in range(entries.size):
            counts[at(label_of(entries[i], packing))] += 1

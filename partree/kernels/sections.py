"""What a rank tells the others about its section of a numeric list, and learns of theirs.

A *section* is the part of a sorted attribute list that one rank holds (entries.py). Earlier ranks
have the lower values. A value is *present* if it is not missing.
"""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Floats, Ints
from partree.kernels.entries import NodeLists, add_labels, entries_of, key_of
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import rows_in


class Surroundings(NamedTuple):
    """What a rank must know about the entries of each open node that other ranks hold."""

    below: Counts  # by open node, of the present values on earlier ranks. Empty on the first rank
    previous: Floats  # the greatest of those values
    missing: Counts  # by open node, of the missing values on all ranks. Empty if there are none
    is_last: bool  # no later rank holds a section


@kernel
def count_missing(lists: NodeLists, missing: Counts) -> None:
    """Add each open node's missing values in this section to its class counts in `missing`."""
    for node in range(missing.shape[0]):
        entries = entries_of(lists, node)
        add_labels(entries[count_present(lists, entries) :], lists.packing, missing[node])


@kernel
def summarise_sections(
    lists: NodeLists, are_counted: bool, counts: Counts, last_values: Floats
) -> None:
    """Add each node's present values to `counts`, and put the greatest in `last_values`.

    If they `are_counted` already, `counts` is left alone.
    """
    for node in range(counts.shape[0]):
        entries = entries_of(lists, node)
        present = entries[: count_present(lists, entries)]
        if not are_counted:
            add_labels(present, lists.packing, counts[node])
        if present.size:
            last_values[node] = lists.values[key_of(present[-1], lists.packing)]


@kernel
def count_values(lists: NodeLists, around: Surroundings, n_values: Ints) -> None:
    """Add to `n_values` the number of each node's distinct values that no earlier section has.

    Missing is one more value, which the last section counts.
    """
    for node in range(n_values.size):
        entries, packing = entries_of(lists, node), lists.packing
        present, count = entries[: count_present(lists, entries)], 0
        for i in range(1, present.size):
            count += key_of(present[i], packing) != key_of(present[i - 1], packing)
        if present.size:
            is_first = not (around.below.shape[0] and rows_in(around.below[node]))
            count += is_first or around.previous[node] < lists.values[key_of(present[0], packing)]
        if around.is_last and around.missing.shape[0]:
            count += rows_in(around.missing[node]) > 0
        n_values[node] += count


@inlined
def count_present(lists: NodeLists, entries: Entries) -> int:
    """Count the entries of one node that come before its missing ones, which have the last key."""
    size = entries.size
    if size and np.isnan(lists.values[-1]):
        while size and key_of(entries[size - 1], lists.packing) == lists.values.size - 1:
            size -= 1
    return size

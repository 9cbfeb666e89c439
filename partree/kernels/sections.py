"""What a rank tells the others about its section of a numeric list, and learns of theirs."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, Entries, Floats, Ints
from partree.kernels.entries import (
    NodeLists,
    add_labels,
    key_of,
    section_of,
)
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import (
    rows_in,
)


class Surroundings(NamedTuple):
    """What a rank must know about the entries of each open node that other ranks hold."""

    below: Counts  # present values on earlier ranks; no rows if this is the first
    previous: Floats  # the greatest of those values
    missing: Counts  # missing values on all ranks; no rows if the column has none
    is_last: bool  # no later rank holds a section


@kernel
def count_missing(lists: NodeLists, missing: Counts) -> None:
    for node in range(missing.shape[0]):
        section = section_of(lists, node)
        add_labels(section[count_present(lists, section) :], lists.packing, missing[node])


@kernel
def summarise_sections(
    lists: NodeLists, are_counted: bool, counts: Counts, last_values: Floats
) -> None:
    """The class counts and the greatest of each node's present values on this rank."""
    for node in range(counts.shape[0]):
        section = section_of(lists, node)
        present = section[: count_present(lists, section)]
        if not are_counted:
            add_labels(present, lists.packing, counts[node])
        if present.size:
            last_values[node] = lists.values[key_of(present[-1], lists.packing)]


@kernel
def count_values(lists: NodeLists, around: Surroundings, n_values: Ints) -> None:
    """Add the values of each node that no earlier section has. Missing is one more."""
    for node in range(n_values.size):
        section, packing = section_of(lists, node), lists.packing
        present, count = section[: count_present(lists, section)], 0
        for i in range(1, present.size):
            count += key_of(present[i], packing) != key_of(present[i - 1], packing)
        if present.size:
            is_first = not (around.below.shape[0] and rows_in(around.below[node]))
            count += is_first or around.previous[node] < lists.values[key_of(present[0], packing)]
        if around.is_last and around.missing.shape[0]:
            count += rows_in(around.missing[node]) > 0
        n_values[node] += count


@inlined
def count_present(lists: NodeLists, section: Entries) -> int:
    size = section.size
    if size and np.isnan(lists.values[-1]):
        while size and key_of(section[size - 1], lists.packing) == lists.values.size - 1:
            size -= 1
    return size

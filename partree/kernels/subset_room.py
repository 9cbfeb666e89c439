"""The working memory of a search among subsets of categories, and the sort that uses it."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Counts, FloatTable, Ints, NodeCounts, at
from partree.kernels.jit import helper, inlined

_INSERTED_RUN = 8  # codes that are sorted by insertion before the merging starts


class SubsetRoom(NamedTuple):
    """Working memory for the search. All but `left` and `labels` are by category."""

    count_table: Counts  # all zero between nodes
    codes: Ints  # the node's categories, in ascending order
    branch: Ints  # the result, by code
    order: Ints  # the codes, in the order in which the search takes them
    run_ends: Ints  # in `order`, where each run of categories with equal counts ends
    run_heads: Ints  # and where its first category that is still on the right is
    spare_codes: Ints  # for `sort_codes`
    sort_keys: FloatTable  # two rows: see `sort_codes`
    left: NodeCounts  # the counts of the categories that are on the left so far
    labels: Ints  # the indexes at which the node's counts are not zero


def subset_room(categories: int, like: Counts) -> SubsetRoom:
    """Make room for so many categories, with counts of the width and dtype of `like`."""
    codes, branch, order, run_ends, run_heads, spare = np.empty((6, categories), np.int32)
    left, labels = np.empty(like.shape[1], like.dtype), np.empty(like.shape[1], np.int32)
    count_table = np.zeros((categories, like.shape[1]), like.dtype)
    sort_keys = np.empty((2, categories))
    return SubsetRoom(
        count_table, codes, branch, order, run_ends, run_heads, spare, sort_keys, left, labels
    )


@inlined
def move_category(room: SubsetRoom, code: int, labels: Ints, sign: int) -> None:
    """Add a category's counts to `room.left`, or with a `sign` of -1 take them away."""
    for label in labels:
        room.left[label] += sign * room.count_table[code, label]


@helper
def sort_codes(codes: Ints, room: SubsetRoom) -> None:
    """Order codes stably by `room.sort_keys[0]`, which has a key for each, and is overwritten.

    A merge sort, as numba's own sorts allocate. It starts from short runs, sorted by insertion.
    """
    size, keys, spare_keys = codes.size, room.sort_keys[0], room.sort_keys[1]
    for i in range(size):
        code, key, hole = codes[i], keys[i], i
        while hole % _INSERTED_RUN and keys[at(hole - 1)] > key:
            codes[at(hole)], keys[at(hole)] = codes[at(hole - 1)], keys[at(hole - 1)]
            hole -= 1
        codes[at(hole)], keys[at(hole)] = code, key
    run, spare_codes = _INSERTED_RUN, room.spare_codes
    while run < size:
        for start in range(0, size - run, 2 * run):
            middle, stop = start + run, min(start + 2 * run, size)
            for i in range(start, stop):
                spare_codes[at(i)], spare_keys[at(i)] = codes[at(i)], keys[at(i)]
            low, high, out = start, middle, start
            while low < middle and high < stop:  # no jump depends on the keys
                takes_high = spare_keys[at(high)] < spare_keys[at(low)]
                taken = at(high if takes_high else low)
                codes[at(out)], keys[at(out)] = spare_codes[taken], spare_keys[taken]
                low, high, out = low + 1 - takes_high, high + takes_high, out + 1
            for i in range(middle - low):  # any rest of the higher run is in place already
                codes[at(out + i)], keys[at(out + i)] = spare_codes[low + i], spare_keys[low + i]
        run *= 2

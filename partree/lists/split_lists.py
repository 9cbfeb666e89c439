"""SPRINT's data structure: attribute lists that carry labels, and are split with their nodes.

How a list learns each entry's branch is up to the strategy.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.growth.frontier import Descent
from partree.kernels import probe
from partree.lists.attribute_list import AttributeList
from partree.lists.search import BATCH_CELLS, Offer

Bytes = NDArray[np.uint8]


class SplitLists:
    def __init__(self, attribute_lists: list[AttributeList], comm: Communicator) -> None:
        self._has_later_ranks = comm.rank < comm.size - 1
        self.offers = [
            Offer(each, each.by_node(each.entries, np.array([0, len(each.entries)])))
            for each in attribute_lists
        ]
        longest = max((len(each.entries) for each in attribute_lists), default=0)
        self._spare = np.empty(longest + 1, np.int64)

    def rows_of_smaller_children(self, descent: Descent) -> Iterator[NDArray[np.int32]]:
        """From this rank's entries of the winning lists."""
        room = self._spare.view(np.int32)
        yield room[:0]
        for attribute, lists, _ in self.offers:
            if attribute.column in descent.winning_columns:
                tests = attribute.tests(descent.splits)
                yield room[: probe.rows_taking(lists, tests, descent.smaller_child, room)].copy()

    def split_by_probe(self, marks: Bytes, descent: Descent) -> None:
        """`marks` has a bit for each row, which is set in the smaller children."""
        for place in range(len(self.offers)):
            self._split(place, marks, descent.smaller_child, descent)

    def split_by_branches(self, place: int, branches: Bytes, descent: Descent) -> None:
        """`branches` has a byte for each entry of one list."""
        self._split(place, branches, descent.smaller_child[:0], descent)

    def _split(self, place: int, marks: Bytes, marked: NDArray[np.int32], descent: Descent) -> None:
        """As in the paper, the class counts that later ranks need are gathered on the way."""
        attribute, lists, _ = self.offers[place]
        totals = descent.frontier.counts
        counting = (
            self._has_later_ranks
            and not (attribute.is_whole or attribute.is_categorical or attribute.has_missing)
            and totals.size * len(self.offers) <= BATCH_CELLS
        )
        counts = np.zeros_like(totals) if counting else totals[:0]
        starts = np.empty(len(totals) + 1, np.int64)
        probe.split_lists(lists, marks, marked, descent.slot_pairs, self._spare, starts, counts)
        self.offers[place] = Offer(
            attribute, lists._replace(starts=starts), counts if counting else None
        )

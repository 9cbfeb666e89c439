"""ScalParC: SPRINT with its probe structure distributed (Joshi, Karypis and Kumar, 1998).

A rank holds a section of every attribute list, split by node, and the node table of its own block
of rows, so its memory and its traffic fall as 1/p.
To find splits it sends only per-node counts and candidates.
To apply them it sends (row id, branch) to the row's owner for each of its entries in a winning
list. For each other entry it then asks the owner for the branch. One list is sent at a time, which
keeps a round to the size of a section.
"""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.growth.frontier import Decisions, Descent, Frontier
from partree.kernels import probe
from partree.kernels.scoring import Scoring
from partree.lists.attribute_list import build_lists
from partree.lists.owners import RowOwners
from partree.lists.search import Offer, SplitSearch
from partree.lists.split_lists import SplitLists
from partree.options import Layout

Ints = NDArray[np.int32]


class ScalParC:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        self._comm = comm
        self._scoring = scoring
        self._attribute_lists = SplitLists(build_lists(shard, comm, layout, True), comm)
        self._owners = RowOwners(shard.first_rows, comm)
        self._first_row = shard.first_row
        self._node_table = np.zeros(len(shard.labels), np.int32)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        offers = self._attribute_lists.offers
        for offer in offers:
            if offer.attribute.is_whole or offer.attribute.column in descent.winning_columns:
                self._update(offer, descent)
        for place, offer in enumerate(offers):
            with self._comm.meter.phase("lookup"):
                branches, unknown = _known_branches(offer, descent)
                rows = _rows_at(offer, unknown)
                if offer.attribute.is_with_its_rows:
                    branches[unknown] = self._look_up(rows)
                else:
                    branches[unknown] = self._owners.ask(rows, self._look_up)
            self._attribute_lists.split_by_branches(place, branches, descent)

    def _update(self, offer: Offer, descent: Descent) -> None:
        needed = descent.splits.column == offer.attribute.column
        needed &= descent.slot_pairs.max(axis=1) >= 0
        places = np.flatnonzero(np.repeat(needed, np.diff(offer.lists.starts)))
        branches = _known_branches(offer, descent)[0][places]
        pairs = np.column_stack([_rows_at(offer, places), branches])
        if not offer.attribute.is_with_its_rows:
            pairs = self._owners.tell(pairs)
        self._node_table[pairs[:, 0] - self._first_row] = pairs[:, 1]

    def _look_up(self, rows: Ints) -> Ints:
        return self._node_table.take(rows - self._first_row)


def _known_branches(offer: Offer, descent: Descent) -> tuple[NDArray[np.uint8], Ints]:
    """Each entry's branch where this list won its node, and the places of those still unknown."""
    size, tests = offer.lists.starts[-1], offer.attribute.tests(descent.splits)
    branches, places = np.empty(size, np.uint8), np.empty(size, np.int32)
    count = probe.list_enquiries(offer.lists, tests, descent.slot_pairs, places, branches)
    return branches, places[:count]


def _rows_at(offer: Offer, places: NDArray[np.integer]) -> Ints:
    row_mask = (1 << offer.lists.packing.row_bits) - 1
    return np.asarray(offer.lists.entries.take(places) & row_mask, np.int32)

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

from partree.comm.communicator import Communicator, Sizes
from partree.data.shard import Shard
from partree.engine.algorithm import BINARY, EITHER_LAYOUT, Algorithm, by_levels
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.attribute_list import AttributeList, list_tests, row_ids_of
from partree.engine.lists.owners import RowOwners
from partree.engine.lists.search import SplitSearch
from partree.engine.lists.split_lists import Bytes, SplitLists
from partree.kernels import probe
from partree.kernels.arrays import Ints
from partree.kernels.entries import NodeLists
from partree.kernels.scoring import Scoring
from partree.options import Layout
from partree.storage.budget import with_lists


def node_table_bytes(first_rows: Sizes) -> int:
    """Return the size of the largest rank's part of the node table, which has a byte a row."""
    return int(np.diff(first_rows).max())


class ScalParC:
    def __init__(self, shard: Shard, scoring: Scoring, comm: Communicator, layout: Layout) -> None:
        instead = "Use more ranks, or --algorithm auto, sprint, rainforest or boat"
        size = node_table_bytes(shard.first_rows)
        shard.store.require(size, "a rank's part of ScalParC's node table", instead)
        self._comm = comm
        self._scoring = scoring
        self._attribute_lists = SplitLists(shard, comm, layout)
        self._owners = RowOwners(shard.first_rows, comm, by="all-to-all")
        self._first_row = shard.first_row
        self._node_table = np.zeros(shard.own_rows, np.uint8)

    def find_splits(self, frontier: Frontier) -> Decisions:
        search = SplitSearch(frontier, self._scoring, self._comm)
        search.scan(self._attribute_lists.offers)
        return search.elect()

    def apply_splits(self, descent: Descent) -> None:
        for attribute in self._attribute_lists.lists:
            if attribute.is_whole or attribute.column in descent.winning_columns:
                for lists in attribute.scan():
                    self._update(attribute, lists, descent)
        for index, attribute in enumerate(self._attribute_lists.lists):
            stretches = ((own, self._enquire(attribute, own, descent)) for own in attribute.scan())
            self._attribute_lists.split_by_branches(index, stretches, descent)

    def _update(self, attribute: AttributeList, lists: NodeLists, descent: Descent) -> None:
        """Collective. Write the branches that one stretch decides into their owners' node tables.

        Those are the entries of the nodes that this list won, unless both children are closed.
        """
        needed = descent.splits.column == attribute.column
        needed &= descent.child_pairs.max(axis=1) >= 0
        places = np.flatnonzero(np.repeat(needed, np.diff(lists.starts)))
        branches = _known_branches(attribute, lists, descent)[0][places]
        pairs = np.column_stack([_rows_at(lists, places), branches])
        if not attribute.is_with_its_rows:
            pairs = self._owners.tell(pairs)
        self._node_table[pairs[:, 0] - self._first_row] = pairs[:, 1]

    def _enquire(self, attribute: AttributeList, lists: NodeLists, descent: Descent) -> Bytes:
        """Collective. Return each entry's branch, and ask the owners for those not known here."""
        with self._comm.meter.phase("lookup"):
            branches, unknown = _known_branches(attribute, lists, descent)
            rows = _rows_at(lists, unknown)
            if attribute.is_with_its_rows:
                branches[unknown] = self._look_up(rows)
            else:
                branches[unknown] = self._owners.ask(rows, self._look_up)
        return branches

    def _look_up(self, rows: Ints) -> Ints:
        """Read the branches of some of this rank's own rows from its node table."""
        return self._node_table.take(rows - self._first_row).astype(np.int32)


def _known_branches(
    attribute: AttributeList, lists: NodeLists, descent: Descent
) -> tuple[Bytes, Ints]:
    """Return each entry's branch, and the indexes of the entries that must ask for theirs.

    A branch is filled in only where this list won the entry's node.
    """
    size, tests = len(lists.entries), list_tests(attribute.column, lists.values, descent.splits)
    branches, places = np.empty(size, np.uint8), np.empty(size, np.int32)
    count = probe.list_enquiries(lists, tests, descent.child_pairs, places, branches)
    return branches, places[:count]


def _rows_at(lists: NodeLists, places: NDArray[np.integer]) -> Ints:
    return row_ids_of(lists._replace(entries=lists.entries.take(places)))


ALGORITHM = Algorithm(
    by_levels(ScalParC),
    BINARY,
    layouts=EITHER_LAYOUT,
    memory=with_lists(on_disk=node_table_bytes),
)

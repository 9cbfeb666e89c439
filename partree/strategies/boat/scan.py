"""The paper's clean-up scan: send rows down the coarse tree, and count them at each node.

algorithm.py defines the coarse tree, its buckets, the tally and held rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.inference.ordered import narrowed
from partree.data.shard import Shard
from partree.kernels.arrays import Ints
from partree.kernels.boat import HELD, Coarse, Tally, tally_rows
from partree.storage.piles import Piles
from partree.storage.store import Store


class Scan:
    """This rank's part of a scan: the tally of each bucket, and the rows that each node holds."""

    def __init__(self, coarse: Coarse, columns: int, classes: int, store: Store) -> None:
        self.coarse = coarse
        self.columns = columns
        buckets = len(coarse.edges)
        counts = np.zeros((buckets, classes), np.int32)
        self.tally = Tally(counts, np.full(buckets, np.inf), np.full(buckets, -np.inf))
        self.store = store
        self._step = store.block_length(32 * columns)
        self._held = Piles(store, len(coarse.column))

    def add_shard(self, shard: Shard) -> None:
        """Send all of this rank's rows down from the root."""
        for rows in shard.scan(self._step) if len(self.coarse.column) else ():
            self.add(rows.as_table(), rows.labels, np.zeros_like(rows.labels))

    def add(self, table: NDArray[Any], labels: Ints, nodes: Ints) -> None:
        """Send rows down the coarse tree, until each is held at a node or leaves the tree.

        `table` is (rows, columns). Row i starts at `nodes[i]`, or is skipped if that is -1. `nodes`
        is overwritten.
        """
        for node, children in enumerate(self.coarse.children):  # parents come first
            if len(rows := np.flatnonzero(nodes == node)):
                own = table.take(rows, axis=0).astype(np.float64, copy=False)
                branches = np.empty(len(rows), np.int32)
                tally_rows(self.coarse, node, own, labels.take(rows), self.tally, branches)
                nodes[rows] = np.where(branches == HELD, node, children.take(branches))
        held = np.flatnonzero(nodes >= 0)
        self.hold(table[held], labels[held], nodes[held])

    def hold(self, table: NDArray[Any], labels: Ints, nodes: Ints) -> None:
        """Store rows at the nodes that hold them, without counting them."""
        if len(labels):
            self._held.add(nodes, narrowed(table), labels)

    def held_at(self, node: int) -> Iterator[list[NDArray[Any]]]:
        """Yield the rows that a node holds on this rank, in parts of (table, labels)."""
        return self._held.parts(node, self._step)

    def held_rows(self) -> int:
        return sum(map(self._held.size, range(len(self.coarse.column))))

    def total(self, buckets: slice, comm: Communicator) -> Tally:
        """Collective. Combine all ranks' tallies of these buckets."""
        return Tally(
            comm.allreduce(self.tally.counts[buckets], "sum"),
            comm.allreduce(self.tally.lowest[buckets], "min"),
            comm.allreduce(self.tally.highest[buckets], "max"),
        )

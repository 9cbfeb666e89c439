"""Find each coarse node's exact split from its tally, or find that the tally cannot tell.

Categories, and cuts between buckets, are scored exactly. So are the cuts in the confidence
interval, from the rows that the node holds. Every other cut lies inside a bucket, and must be
bounded below the best of those. algorithm.py defines the coarse tree, the tally and held rows.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.engine.buckets.exact_tables import search_tables
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.search import SplitSearch
from partree.engine.task import Task
from partree.kernels.arrays import Ints
from partree.kernels.boat import HELD, Tally
from partree.kernels.counted import Counted
from partree.strategies.boat.scan import Scan
from partree.strategies.boat.values import merged_counts, value_counts
from partree.tree.splits import Splits


class Verifier:
    """The level loop's strategy for the coarse tree. It works node by node, since there are few.

    A node whose split the tally cannot tell is left as a leaf. A node is *verified* if its exact
    split is known, and agrees with the way that the scan sent rows on. Only then are its children's
    tallies of any use. Every other coarse node has *failed*.
    """

    def __init__(self, scan: Scan, task: Task) -> None:
        self._scan = scan
        self._task = task
        # By open node: its coarse node, or -1 if it has none.
        self._nodes = [0 if len(scan.coarse.column) else -1]
        self._followed: dict[int, Splits] = {}  # the splits of this level's verified open nodes
        self.verified = self.failed = 0

    def find_splits(self, frontier: Frontier) -> Decisions:
        """Collective. Find the exact split of each open node that has a coarse node."""
        splits, child_counts = [], [frontier.counts[:0]]
        self._followed.clear()
        for number, node in enumerate(self._nodes):
            decision = None
            if node >= 0:
                alone = replace(frontier, counts=frontier.counts[number : number + 1])
                decision = self._verify(number, node, alone)
                if number in self._followed:
                    self.verified += 1
                else:
                    self.failed += 1
            if decision is None:
                splits.append(Splits.leaves(1))
            else:
                splits.append(decision.splits)
                child_counts.append(decision.child_counts)
        return Decisions(Splits.join(splits), np.concatenate(child_counts))

    def apply_splits(self, descent: Descent) -> None:
        """Send each verified node's held rows on down, into its open children's tallies."""
        nodes = [-1] * len(descent.frontier)
        for number, split in self._followed.items():
            node, child_numbers = self._nodes[number], descent.child_pairs[number]
            children = np.where(child_numbers >= 0, self._scan.coarse.children[node], -1)
            if children.max() < 0:
                continue
            for child_number, child in zip(child_numbers, children.tolist(), strict=True):
                if child >= 0:
                    nodes[child_number] = child
            for table, labels in self._scan.held_at(node):
                taken = _branches(split, table[:, split.column[0]].astype(np.float64))
                self._scan.add(table, labels, children.take(taken).astype(np.int32))
        self._nodes = nodes

    def _verify(self, number: int, node: int, frontier: Frontier) -> Decisions | None:
        """Collective. Find one open node's exact split, or None, and note if it is verified.

        `number` is the open node's number, `node` its coarse node, and `frontier` holds it alone.
        """
        coarse, schema, width = self._scan.coarse, self._task.shard.schema, self._scan.columns
        starts = coarse.first_buckets[node * width : (node + 1) * width + 1]
        whole = self._scan.total(slice(starts[0], starts[-1]), self._task.comm)
        tallies = [_part(whole, slice(*run)) for run in pairwise(starts - starts[0])]
        column = int(coarse.column[node])
        tested, branches = tallies[column], coarse.branches[starts[column] : starts[column + 1]]
        if not schema.columns[column].is_categorical:
            held = self._held_values(node, column)
            if held is None:
                return None
            tallies[column] = _with_values(tested, branches, *held)
        decision = self._best_split(tallies, frontier)
        if decision is None:
            return None
        # The exact split must send each bucket that the scan passed on down the same branch.
        sent = (branches != HELD) & tested.counts.any(axis=1)
        if decision.splits.column[0] == column and np.array_equal(
            _branches(decision.splits, tested.highest[sent]), branches[sent]
        ):
            self._followed[number] = decision.splits
        return decision

    def _held_values(self, node: int, column: int) -> tuple[NDArray[np.float64], Ints] | None:
        """Collective. Return the distinct held values in a node's column, and their class counts.

        Returns None if they do not fit in memory.
        """
        comm, classes = self._task.comm, self._task.shard.n_classes
        most = self._scan.store.room_for((16 + 8 * classes) * comm.size)
        values, counts = np.empty(0), np.empty((0, classes), np.int32)
        for table, labels in self._scan.held_at(node):
            more_values, more_counts = value_counts(table[:, column], labels, classes)
            values, counts = merged_counts(np.r_[values, more_values], np.r_[counts, more_counts])
            if len(values) > most:
                break
        if comm.allreduce(np.array([len(values)]), "max")[0] > most:
            return None
        return merged_counts(comm.allgather(values)[0], comm.allgather(counts)[0])

    def _best_split(self, tallies: list[Tally], frontier: Frontier) -> Decisions | None:
        """Search one node's tallies, which are by column, with the counting engine's search.

        Returns None if there is no split, or if a cut inside some bucket could be the best.
        """
        columns = self._task.shard.schema.columns
        values = [np.where(each.lowest == each.highest, each.lowest, np.nan) for each in tallies]
        counted = Counted(
            np.arange(len(columns), dtype=np.int32),
            np.array([column.is_categorical for column in columns]),
            starts_of(list(map(len, values))).astype(np.int32),
            np.concatenate(values),
            np.empty((0, len(columns)), np.uint8),
        )
        table = np.concatenate([each.counts for each in tallies])[np.newaxis]
        search = SplitSearch(frontier, self._task.scoring, Communicator())
        if len(search_tables(search, counted, table, 0, Communicator()).rows):
            return None
        decision = search.elect()
        return decision if len(decision.child_counts) else None


def _part(tally: Tally, buckets: Any) -> Tally:
    return Tally(tally.counts[buckets], tally.lowest[buckets], tally.highest[buckets])


def _with_values(tally: Tally, branches: Ints, values: NDArray[np.float64], counts: Ints) -> Tally:
    """Replace the buckets of the confidence interval with one bucket for each held value."""
    interval = np.flatnonzero(branches[:-1] == HELD)
    if not len(interval):
        return tally
    pairs: Any = zip(tally, (counts, values, values), strict=True)
    return Tally._make(
        np.r_[old[: interval[0]], new, old[interval[-1] + 1 :]] for old, new in pairs
    )


def _branches(split: Splits, values: NDArray[np.float64]) -> NDArray[Any]:
    """Return each value's branch in a lone split. They must be values that its node has."""
    return split.branches(np.zeros(len(values), np.int64), values)

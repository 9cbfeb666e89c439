"""Find each coarse node's exact split from its tally, or find that the tally cannot tell.

Categories, and cuts between buckets, are scored exactly. So are the cuts in the confidence
interval, from the rows that the node holds. Every other cut lies inside a bucket, and must be
bounded below the best of those.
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
    """The level loop's strategy for the coarse tree. A node that fails is left as a leaf.

    It works node by node, since a coarse tree has few.
    """

    def __init__(self, scan: Scan, task: Task) -> None:
        self._scan = scan
        self._task = task
        self._nodes = [0 if len(scan.coarse.column) else -1]  # by slot: the coarse node, or -1
        self._followed: dict[int, Splits] = {}  # by slot, where the scan sent rows the right way
        self.verified = self.failed = 0

    def find_splits(self, frontier: Frontier) -> Decisions:
        splits, child_counts = [], [frontier.counts[:0]]
        self._followed.clear()
        for slot, node in enumerate(self._nodes):
            own = replace(frontier, counts=frontier.counts[slot : slot + 1])
            decision = self._verify(slot, node, own) if node >= 0 else None
            splits.append(decision.splits if decision else Splits.leaves(1))
            child_counts += [decision.child_counts] if decision else []
            self.verified += slot in self._followed
            self.failed += node >= 0 and slot not in self._followed
        return Decisions(Splits.join(splits), np.concatenate(child_counts))

    def apply_splits(self, descent: Descent) -> None:
        nodes = [-1] * len(descent.frontier)
        for slot, split in self._followed.items():
            node, child_slots = self._nodes[slot], descent.slot_pairs[slot]
            children = np.where(child_slots >= 0, self._scan.coarse.children[node], -1)
            for child_slot, child in zip(child_slots, children.tolist(), strict=True):
                if child >= 0:
                    nodes[child_slot] = child
            for table, labels in self._scan.held_at(node) if children.max() >= 0 else ():
                taken = _branches(split, table[:, split.column[0]].astype(np.float64))
                self._scan.add(table, labels, children.take(taken).astype(np.int32))
        self._nodes = nodes

    def _verify(self, slot: int, node: int, frontier: Frontier) -> Decisions | None:
        """Collective."""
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
        sent = (branches != HELD) & tested.counts.any(axis=1)
        if decision.splits.column[0] == column and np.array_equal(
            _branches(decision.splits, tested.highest[sent]), branches[sent]
        ):
            self._followed[slot] = decision.splits
        return decision

    def _held_values(self, node: int, column: int) -> tuple[NDArray[np.float64], Ints] | None:
        """Collective. Their distinct values and counts, unless those do not fit in memory."""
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
        """The counting engine's search. It fails if any bucket would have to be refined."""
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
    """A bucket for each held value, in place of the confidence interval's."""
    interval = np.flatnonzero(branches[:-1] == HELD)
    if not len(interval):
        return tally
    pairs: Any = zip(tally, (counts, values, values), strict=True)
    return Tally._make(
        np.r_[old[: interval[0]], new, old[interval[-1] + 1 :]] for old, new in pairs
    )


def _branches(split: Splits, values: NDArray[np.float64]) -> NDArray[Any]:
    """For values that the split's node has."""
    return split.branches(np.zeros(len(values), np.int64), values)

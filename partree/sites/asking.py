"""The coordinator's side of a run: it asks the questions, and checks the sum of the answers.

Kernels check no bounds, so a wrong sum must never reach one. questions.py defines the messages, and
keys, buckets, slots and words.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.grains import grains_from_votes, vote_on_grains, with_grains
from partree.data.keys import Keys
from partree.data.limits import check_row_count
from partree.data.shard import Shard
from partree.engine.frontier import Descent
from partree.engine.summing import weights_in
from partree.errors import InputError
from partree.kernels.arrays import Counts, Places
from partree.options import MAX_ROWS
from partree.sites import questions as q
from partree.sites.channel import Channel, wrong_sums
from partree.sites.holdings import Holdings
from partree.sites.notation import Votes, no_notation, with_notation
from partree.tree.splits import Splits
from partree.tree.tree import Tree, lone_leaf, rows_of

# Larger questions are asked in pieces, which keeps answers and messages well within their limits.
_WORDS_AT_ONCE = q.MOST_ANSWER_WORDS // 2
_RANGES_AT_ONCE = q.MOST_MESSAGE_BYTES // 64


def agree_on_shard(
    holdings: Holdings, is_binned: bool, with_edges: Collection[int], channel: Channel
) -> Shard:
    """Agree with the sites on the encoding, and return a shard that stands for all their rows.

    It holds no rows, but has their schema, rounding and number. `with_edges` are the columns whose
    bins the agreement fixes.
    """
    counts = channel.ask(q.CountValues(), len(holdings.count_values()))
    rows, classes = int(counts[-1]), len(holdings.schema.target.classes)
    if ((counts < 0) | (counts > rows)).any() or rows > MAX_ROWS * channel.comm.size:
        raise wrong_sums()
    if classes and counts[-1 - classes : -1].sum() != rows:
        raise wrong_sums()
    check_row_count(rows)
    if not rows:
        raise InputError(f"no site has a row with a value in {holdings.schema.target.name!r}")
    channel.tell(q.KeepValues((counts[:-1] > 0).tolist(), rows))
    shard = holdings.with_only(counts[:-1] > 0).as_shard(rows, channel)
    notation = _ask_for_votes(q.CountNotation(), no_notation(shard.schema), channel)
    votes = _ask_for_votes(q.CountDecimals(), vote_on_grains(shard), channel)
    schema, columns = with_notation(shard.schema, notation), shard.schema.columns
    grains = grains_from_votes(votes, shard.schema, is_binned)
    for place in with_edges:  # such a column's cuts are its edges, and print as they were written
        grains.pop(columns[place].name, None)
    return replace(shard, schema=with_grains(schema, grains))


def _ask_for_votes(question: q.Message, like: Votes, channel: Channel) -> Votes:
    votes = channel.ask(question, like.size).reshape(like.shape)
    if (votes < 0).any():  # if the masks have not cancelled, about half of them are
        raise wrong_sums()
    return votes


class Sites:
    """The coordinator's view of all sites as one. A method that asks returns the checked sum."""

    def __init__(self, shard: Shard, channel: Channel) -> None:
        self.shard = shard
        self._channel = channel
        self._no_counts = shard.zero_counts(0)
        self._width = self._no_counts.shape[1]  # words in a slot
        self._n_buckets: dict[int, int] = {}  # by ordered column

    def digest(self) -> int:
        """A fingerprint of all sites' rows."""
        return int(self._channel.ask(q.CountDigest(), 1).view(np.uint64)[0])

    def count_up_to(self, columns: Places, keys: Keys) -> Places:
        """For each pair of column and key, the rows whose value is at most that key."""
        parts = [np.empty(0, np.int64)]
        for run in _runs(np.ones(len(keys), np.int64), _RANGES_AT_ONCE):
            asked = q.CountUpTo(columns[run].tolist(), keys[run].tolist())
            parts.append(self._channel.ask(asked, len(asked.key)))
        counts = np.concatenate(parts)
        if ((counts < 0) | (counts > self.shard.total_rows)).any():
            raise wrong_sums()
        return counts

    def use_buckets(self, edges: dict[int, Keys]) -> None:
        """Tell the sites their buckets. `edges` must have every ordered column, in order."""
        self._n_buckets = {column: len(own) + 1 for column, own in edges.items()}
        joined = [key for own in edges.values() for key in own.tolist()]
        self._channel.tell(q.UseBuckets(list(map(len, edges.values())), joined))

    def root(self) -> Tree:
        """Count the root, and return it as a tree of one leaf."""
        return lone_leaf(self._totals(np.array([self.shard.total_rows]))[0])

    def go_down(self, saved: Tree) -> Tree:
        """Send the rows down a checkpoint's tree, and count its nodes again.

        The sites are left with the nodes of its last level.
        """
        counts = [self._totals(saved.rows[:1])]
        for parents, children in zip(saved.levels, saved.levels[1:], strict=False):
            self._split(saved.splits.take(np.arange(parents.start, parents.stop)))
            counts.append(self._totals(saved.rows[children]))
        return replace(saved, counts=np.concatenate(counts), row_counts=None, numbers=None)

    def descend(self, descent: Descent) -> None:
        self._split(descent.splits)
        self.keep_open(descent.child_numbers >= 0)

    def keep_open(self, is_open: NDArray[np.bool_]) -> None:
        self._channel.tell(q.Close(is_open.tolist()))

    def table_slots(self, shifts: Places) -> Places:
        """The slots of each table, as (columns, nodes), for nodes with these shifts."""
        return np.array(
            [
                q.table_slots(column, self._n_buckets.get(place, 0), shifts)
                for place, column in enumerate(self.shard.schema.columns)
            ]
        )

    def tables(self, totals: Counts, shifts: Places) -> Iterator[tuple[slice, Counts]]:
        """Ask `CountTables` of all open nodes, in runs. Yield each run with its tables.

        Those are by column, then by node, then by bucket. Each must add up to its node's `totals`.
        """
        slots = self.table_slots(shifts)
        words = slots.sum(axis=0) * self._width
        if words.max() > _WORDS_AT_ONCE:
            raise InputError(
                f"one node's count table has {words.max():,} cells, and the limit at sites is "
                f"{_WORDS_AT_ONCE:,}. Leave out the columns with most categories"
            )
        for run in _runs(words, _WORDS_AT_ONCE):
            asked = q.CountTables(run.start, shifts[run].tolist())
            wholes = np.tile(totals[run], (len(slots), 1))
            yield run, self._ask(asked, slots[:, run].ravel(), wholes)

    def parts(
        self,
        nodes: Places,
        columns: NDArray[np.integer],
        low: Keys,
        high: Keys,
        shifts: Places,
        wholes: Counts,
    ) -> Counts:
        """Ask `CountParts` of these ranges. Each one's parts must add up to its row of `wholes`."""
        sizes = q.parts_in_ranges(low, high, shifts)
        # The least cost keeps a run to _RANGES_AT_ONCE, however few words its answer has.
        costs = np.maximum(sizes * self._width, _WORDS_AT_ONCE // _RANGES_AT_ONCE)
        parts = []
        for run in _runs(costs, _WORDS_AT_ONCE):
            asked = q.CountParts(
                *(each[run].tolist() for each in (nodes, columns, low, high, shifts))
            )
            parts.append(self._ask(asked, sizes[run], wholes[run]))
        return np.concatenate(parts)

    def _split(self, splits: Splits) -> None:
        lists = (getattr(splits, name).tolist() for name in q.Split.__struct_fields__)
        self._channel.tell(q.Split(*lists))

    def _totals(self, rows: NDArray[Any]) -> Counts:
        """Ask for each open node's counts, and check that it has so many `rows`."""
        words = self._channel.ask(q.CountTotals(), len(rows) * self._width)
        totals = self._as_counts(words.reshape(-1, self._width))
        if not np.array_equal(rows_of(totals), rows):
            raise wrong_sums()
        return totals

    def _ask(self, question: q.Message, sizes: Places, wholes: Counts) -> Counts:
        """Ask for runs of slots of these `sizes`. Each run must add up to its row of `wholes`."""
        words = self._channel.ask(question, int(sizes.sum()) * self._width).reshape(-1, self._width)
        counts = self._as_counts(words)
        if not np.array_equal(np.add.reduceat(words, starts_of(sizes)[:-1]), wholes):
            raise wrong_sums()
        return counts

    def _as_counts(self, words: NDArray[np.int64]) -> Counts:
        """Check that each slot is possible, and convert the words to class counts or sums."""
        rows, layout = words, self.shard.sum_layout
        if layout:
            rows, weights = rows_of(words), weights_in(words, layout).sum(axis=1)
            if (weights < rows).any() or words[rows == 0].any():  # a row weighs 1 or more
                raise wrong_sums()
        if words.min() < 0 or rows.max() > self.shard.total_rows:
            raise wrong_sums()
        return words.astype(self._no_counts.dtype, copy=False)


def _runs(costs: Places, most: int) -> Iterator[slice]:
    """Cut items into runs whose costs add up to at most `most`. A run has at least one item."""
    ends, start = np.cumsum(costs), 0
    while start < len(costs):
        stop = max(int(ends.searchsorted(ends[start] - costs[start] + most, "right")), start + 1)
        yield slice(start, stop)
        start = stop

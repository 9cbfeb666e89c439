"""A site's part in a run: it checks each message of the coordinator, and answers with counts.

questions.py defines the messages and their terms. Whether a message is refused never depends on the
rows, or a refusal would reveal something of them.
"""

from collections.abc import Callable, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, starts_of
from partree.data.fingerprint import fingerprint
from partree.data.grains import vote_on_grains
from partree.data.keys import distances
from partree.data.shard import Shard
from partree.kernels import jit
from partree.kernels.users import kernel_modules_used_by
from partree.sites import questions as q
from partree.sites.channel import Channel, refusal
from partree.sites.counting import OpenRows
from partree.sites.holdings import Holdings
from partree.sites.notation import no_notation
from partree.tree.splits import Splits


def load_sites_kernels(has_sums: bool, on_compile: Callable[[], None]) -> None:
    """Load or compile a site's kernels now, so that the coordinator need not wait for that."""
    jit.load(kernel_modules_used_by(answer_until_finished), on_compile, has_sums)


def answer_until_finished(
    holdings: Holdings,
    max_depth: int | None,
    channel: Channel,
    on_level: Callable[[int], None] = lambda _: None,
) -> None:
    """Agree with the other parties on the encoding, and then answer until told to `Finish`.

    The first part mirrors `asking.agree_on_shard`. `on_level` is given the depth after each
    `Split`.
    """
    with channel.comm.meter.phase("load"):
        channel.expect(q.CountValues)
        channel.add_up(q.CountValues.__name__, counts := holdings.count_values())
        kept = channel.expect(q.KeepValues)
        classes = len(holdings.schema.target.classes)
        _require(len(kept.is_kept) == len(counts) - 1, "other categories than the agreed ones")
        _require(not classes or any(kept.is_kept[-classes:]), "no class")
        shard = holdings.with_only(np.array(kept.is_kept, bool)).as_shard(kept.rows, channel)
        channel.expect(q.CountNotation)
        notation = no_notation(shard.schema) if holdings.notation is None else holdings.notation
        channel.add_up(q.CountNotation.__name__, notation)
        channel.expect(q.CountDecimals)
        channel.add_up(q.CountDecimals.__name__, vote_on_grains(shard))
    site = _Site(shard, max_depth)
    while not isinstance(message := channel.listen(), q.Finish):
        if (answer := site.answer(message)) is not None:
            with channel.comm.meter.phase("find", site.depth):
                channel.add_up(type(message).__name__, answer)
        elif isinstance(message, q.Split):
            on_level(site.depth)


class _Site:
    """Answers while the tree grows, and refuses what is malformed, out of turn or too deep."""

    def __init__(self, shard: Shard, max_depth: int | None) -> None:
        self.depth = 0
        self._shard = shard
        self._max_depth = max_depth
        self._rows = OpenRows(shard)
        self._is_ordered = np.array([not column.is_categorical for column in shard.schema.columns])
        self._has_buckets = False
        self._has_all_rows = True  # true while the root is the one open node

    def answer(self, message: q.Message) -> NDArray[Any] | None:
        """Check the message and act on it. Return the answer, or None if it is no question."""
        if not isinstance(message, q.CountDigest | q.CountTotals | q.Close):
            is_allowed = self._max_depth is None or self.depth < self._max_depth
            _require(is_allowed, f"{type(message).__name__} at the agreed depth, {self._max_depth}")
        match message:
            case q.CountDigest():
                return np.array([fingerprint(self._shard, Communicator())], np.uint64)
            case q.CountTotals():
                self._check_answer_size(self._rows.nodes)
                return self._rows.count_totals()
            case q.CountUpTo():
                return self._count_up_to(message)
            case q.CountTables():
                return self._count_tables(message)
            case q.CountParts():
                return self._count_parts(message)
            case q.UseBuckets():
                self._use_buckets(message)
            case q.Split():
                self._split(message)
            case q.Close():
                _require(len(message.is_open) == self._rows.nodes, "a wrong number of nodes")
                self._has_all_rows &= all(message.is_open)
                self._rows.close(np.array(message.is_open, bool))
            case _:
                raise refusal(f"{type(message).__name__} while the tree grows")
        return None

    def _count_up_to(self, asked: q.CountUpTo) -> NDArray[Any]:
        columns, keys = _arrays(asked.column, asked.key)
        _require(self._has_all_rows, "CountUpTo below the root")
        _require(len(keys) <= q.MOST_ANSWER_WORDS, "a question whose answer is too large")
        self._check_ordered(columns)
        return self._rows.count_up_to(columns, keys)

    def _use_buckets(self, given: q.UseBuckets) -> None:
        _require(self._has_all_rows and not self._has_buckets, "buckets out of turn")
        has_each_column = len(given.n_edges) == self._is_ordered.sum()
        is_whole = has_each_column and sum(given.n_edges) == len(given.edges)
        _require(is_whole, "buckets for other columns than the agreed ones")
        edges = np.split(np.array(given.edges, np.int64), starts_of(given.n_edges)[1:])[:-1]
        _require(all((each[:-1] < each[1:]).all() for each in edges), "buckets out of order")
        self._rows.use_buckets(edges)
        self._has_buckets = True

    def _count_tables(self, asked: q.CountTables) -> NDArray[Any]:
        _require(self._has_buckets, "CountTables before any buckets")
        _require(asked.first_node + len(asked.shift) <= self._rows.nodes, "a node that is not open")
        # A table has at least one slot. This check bounds the work of the exact one below.
        self._check_answer_size(len(asked.shift) * len(self._is_ordered))
        shifts = np.array(asked.shift, np.int64)
        self._check_answer_size(self._rows.slots_in_tables(shifts))
        return self._rows.count_tables(asked.first_node, shifts)

    def _count_parts(self, asked: q.CountParts) -> NDArray[Any]:
        lists = asked.node, asked.column, asked.low, asked.high, asked.shift
        nodes, columns, low, high, shifts = _arrays(*lists)
        _require((nodes < self._rows.nodes).all(), "a node that is not open")
        self._check_ordered(columns)
        steps = np.diff(nodes * len(self._is_ordered) + columns)
        are_apart = (steps > 0) | ((steps == 0) & (high[:-1] < low[1:]))
        _require((low <= high).all() and are_apart.all(), "ranges that overlap or are out of order")
        # This stays unsigned until it is checked, since it may not fit an int64.
        last_parts = distances(low, high) >> shifts.astype(np.uint64)
        _require((last_parts < 2**q.MOST_PART_BITS).all(), "a range of too many parts")
        self._check_answer_size(int(last_parts.sum()) + len(nodes))
        return self._rows.count_parts(nodes, columns, low, high, shifts)

    def _split(self, given: q.Split) -> None:
        by_node = given.column, given.n_branches, given.missing_branch, given.n_codes
        columns, n_branches, missing_branch, n_codes = _arrays(*by_node, dtype=np.int32)
        codes, branches = _arrays(given.codes, given.code_branches, dtype=np.int32)
        _require(len(columns) == len(given.cut) == self._rows.nodes, "a wrong number of nodes")
        _require(sum(given.n_codes) == len(codes), "a wrong number of categories")
        _require(sum(given.n_branches) <= q.MOST_ANSWER_WORDS, "too many nodes")
        cuts, is_split = np.array(given.cut, np.float64), n_branches > 0
        is_column = (columns >= 0) & (columns < len(self._is_ordered))
        _require(is_column[is_split].all(), "no such column")
        _require(((n_codes > 0) == np.isnan(cuts))[is_split].all(), "a test of no kind, or of two")
        _require(self._has_buckets, "Split before any buckets")
        tests = columns, n_branches, cuts, missing_branch, n_codes, codes, branches
        self._rows.split(Splits(*tests, np.zeros_like(n_codes)))
        self.depth += 1
        self._has_all_rows = False

    def _check_ordered(self, columns: NDArray[np.int64]) -> None:
        is_known = (columns < len(self._is_ordered)).all()
        _require(is_known and self._is_ordered[columns].all(), "a range in a column that has none")

    def _check_answer_size(self, slots: int) -> None:
        words = slots * self._shard.zero_counts(0).shape[1]
        _require(words <= q.MOST_ANSWER_WORDS, "a question whose answer is too large")


def _arrays(*lists: Sized, dtype: Any = np.int64) -> list[NDArray[Any]]:
    """Turn lists of a message into arrays, and refuse them unless they are equally long."""
    _require(len(set(map(len, lists))) == 1, "lists of unequal lengths")
    return [np.array(each, dtype) for each in lists]


def _require(condition: Any, otherwise: str) -> None:
    """Unless `condition` holds, refuse the message. `otherwise` says what the coordinator sent."""
    if not condition:
        raise refusal(otherwise)

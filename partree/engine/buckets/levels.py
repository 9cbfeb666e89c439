"""The counting engine as a strategy of the level loop. Rows stay on the rank that loaded them.

To find splits a rank sends each node's table to its owner, and the cells of a few small buckets. To
apply them it sends nothing.

`__init__.py` defines the counting engine's words.
"""

from collections.abc import Iterator
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import even_blocks, starts_of
from partree.engine.buckets.coding import SEGMENTS
from partree.engine.buckets.nodes import NodeRecords, OpenNodesOfPiece, TablesToFill
from partree.engine.buckets.plans import Planner, Plans
from partree.engine.buckets.refining import Round, refine, tell_live
from partree.engine.buckets.search import TableSearch
from partree.engine.buckets.table import CodedTable
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.engine.lists.search import CategoryCells, SplitSearch
from partree.engine.task import Task
from partree.kernels.arrays import Amounts, Counts, Ints, Places
from partree.kernels.buckets.categories import Categories
from partree.kernels.buckets.coding import SEGMENT_BITS
from partree.kernels.buckets.records import subtract_tables
from partree.kernels.buckets.search import Windows
from partree.kernels.entries import NodeLists, packing_for
from partree.options import MAX_ROWS

_SHRINKING = 8  # a node keeps its parent's plan until it has this many times fewer rows
_ANY_BUCKET = 32  # a shift that takes every bucket's number to 0
_LINE_BYTES = 64


class LevelWork(msgspec.Struct, frozen=True):
    """What one level counted and refined, for the report and the cost formula."""

    slots: int  # in all its nodes' tables
    rounds: list[Round]


class CountedLevels:
    """Holds the frontier's count tables: `apply_splits` fills them, `find_splits` searches them."""

    def __init__(
        self, table: CodedTable, task: Task, rows: Places, open_nodes_of: OpenNodesOfPiece | None
    ) -> None:
        """Count the first frontier, whose nodes have `rows` rows each, over all ranks.

        `open_nodes_of` finds each row's node. It is None if all rows are in one.
        """
        self._table = table
        self._task = task
        self.planner = Planner(table, task.comm.size)
        self.records = NodeRecords(table, task.scoring, len(rows), open_nodes_of)
        self.work: list[LevelWork] = []
        # (nodes, numeric places, 2): the first and last code that each open node may have.
        self._codes = np.tile(self.planner.all_codes, (len(rows), 1, 1))
        self._plans = self.planner.plan(rows, self._codes)
        starts = self._plans.table_starts
        self._buffers = [table.shard.zero_counts(0)] * 2
        # All open nodes' tables, end to end. They count this rank's rows alone.
        self._tables = self._room_for_tables(int(starts[-1]))
        to_fill = TablesToFill(np.arange(len(rows)), rows, self._plans)
        self.records.count(to_fill, self._tables, starts)

    def find_splits(self, frontier: Frontier) -> Decisions:
        """Collective. Search the untabled columns, then the tables' categories, then their cuts."""
        table, plans, comm = self._table, self._plans, self._task.comm
        split_search = SplitSearch(frontier, self._task.scoring, comm)
        for column in table.untabled_columns:
            if frontier.may_test is None or frontier.may_test[:, column].any():
                with split_search.only_where_allowed(column):
                    split_search.scan_categories(self._category_cells(column))

        # Each rank owns a run of nodes, whose tables have about an equal share of the slots.
        starts = plans.table_starts
        first_nodes = starts.searchsorted(even_blocks(int(starts[-1]), comm.size))
        first_nodes[-1] = len(frontier)
        search = TableSearch(split_search, first_nodes, comm, table.workers)
        tables = search.add_up(self._tables, starts[first_nodes])
        own = plans if comm.size == 1 else plans.take(np.r_[search.own])

        columns, numeric = table.coding.columns, table.n_numeric
        first_slots = starts_of(own.n_codes)[:-1].astype(np.int32)
        node_starts = own.table_starts[:-1] + own.first_slots[:, numeric]
        categories = Categories(columns[numeric:], first_slots, own.n_codes, node_starts)
        if frontier.may_test is None:
            search.search_categories(categories, tables)
            is_tested = np.ones((len(own), numeric), bool)
        else:
            for place, column in enumerate(categories.columns.tolist()):
                with split_search.only_where_allowed(column):
                    search.search_categories(_only_column(categories, place), tables)
            is_tested = frontier.may_test[search.own, columns[:numeric]]

        rounds = self._search_cuts(search, own, tables, is_tested) if numeric else []
        self.work.append(LevelWork(int(starts[-1]), rounds))
        return split_search.elect()

    def apply_splits(self, descent: Descent) -> None:
        """Move this rank's records to the children, and fill the open children's tables.

        A larger child that keeps its parent's plan is not counted. Its table is *derived*: it is
        the parent's table less the smaller sibling's.
        """
        # These three are by node of the next frontier. Siblings are children 2i and 2i + 1.
        children = np.flatnonzero(descent.child_numbers >= 0)
        parents = np.flatnonzero(descent.splits.n_branches).repeat(2)[children]
        sides = children & 1
        cut_codes = self._table.codes_of_cuts(descent.splits)
        self._codes = self._narrowed_codes(descent, cut_codes, parents, sides)
        plans, keeps_plan = self._plans_of_children(descent.child_rows[children], parents)

        is_derived = keeps_plan & (sides != descent.smaller_child[parents])
        derived, counted = np.flatnonzero(is_derived), np.flatnonzero(~is_derived)
        # To be subtracted, a sibling must be counted by the parent's plan. If it is not open, or
        # has a new plan, it gets an extra table for that, after those of the open nodes.
        siblings = children[derived] ^ 1
        sibling_tables = descent.child_numbers[siblings].astype(np.int64)
        is_extra = ~np.append(keeps_plan, False)[sibling_tables]
        sibling_tables[is_extra] = len(children) + np.arange(is_extra.sum())
        all_plans = plans.joined(plans.take(derived[is_extra]))
        filled = np.concatenate([counted, sibling_tables[is_extra]])
        to_count = np.concatenate([children[counted], siblings[is_extra]])

        starts = all_plans.table_starts
        tables = self._room_for_tables(int(starts[-1]))
        to_fill = TablesToFill(to_count, descent.child_rows[to_count], all_plans.take(filled))
        self.records.move_and_count(descent, cut_codes, to_fill, tables, starts[filled])

        width = tables.shape[1]  # the kernel counts in cells, not slots
        subtract_tables(
            self._tables.ravel(),
            self._plans.table_starts[parents[derived]] * width,
            tables.ravel(),
            starts[sibling_tables] * width,
            starts[derived] * width,
            np.diff(starts)[derived] * width,
        )
        self._plans, self._tables = plans, tables[: starts[len(children)]]

    def _plans_of_children(self, rows: Places, parents: Places) -> tuple[Plans, NDArray[np.bool_]]:
        """Plan the next frontier, and mark the nodes that keep their parents' plans.

        `self._codes` must already be the children's.
        """
        keeps_plan = rows * _SHRINKING >= self._plans.rows[parents]
        new_plans = self.planner.plan(rows[~keeps_plan], self._codes[~keeps_plan])
        chosen = np.where(keeps_plan, parents, len(self._plans) + np.cumsum(~keeps_plan) - 1)
        return self._plans.joined(new_plans).take(chosen), keeps_plan

    def _room_for_tables(self, slots: int) -> Counts:
        """Return memory for a level's tables, which may still hold old counts.

        Two buffers take turns, since the first write to new memory costs more than the counting.
        """
        spare = self._buffers.pop(0)
        if len(spare) < slots:
            spare = _on_a_cache_line(self._table.shard.zero_counts(4 * slots + _LINE_BYTES))
        self._buffers.append(spare)
        return spare[:slots]

    def _search_cuts(
        self, search: TableSearch, own: Plans, tables: Counts, is_tested: NDArray[np.bool_]
    ) -> list[Round]:
        """Collective. Search the numeric columns, and refine their live buckets.

        `own`, `tables` and `is_tested` are for the nodes that this rank owns. `is_tested` is
        (nodes, numeric places), and marks the columns that each may test.
        """
        numeric, store = self._table.n_numeric, self._table.shard.store
        windows, tested = self._windows(own), np.flatnonzero(is_tested)
        if len(tested) < is_tested.size:
            windows = _only_windows(windows, is_tested)
        occupied = np.zeros((is_tested.size, 2), np.int32)
        found, occupied[tested] = search.search_windows(windows, tables)

        # All ranks learn the range of codes that each node really has, to plan its children.
        codes = own.codes_of(occupied.reshape(-1, numeric, 2))
        codes = np.where(is_tested[..., None], codes, self._codes[search.own])
        self._codes = search.comm.allgather(codes.astype(np.uint16))[0].astype(np.int32)

        slots = found.slot - own.table_starts[found.buckets.node]
        live = tell_live(search, found, tested[found.window] % numeric, slots)
        self.planner.note_live_buckets(self._plans, live["place"], live["rows"])
        pull = partial(self.records.pull, self._plans)
        rounds = refine(search, int(self._plans.table_starts[-1]), live, found.buckets, pull, store)
        search.finish()
        return rounds

    def _windows(self, plans: Plans) -> Windows:
        """Describe each node's buckets in each numeric column, for the search kernel.

        A bucket that lies within one segment of codes has that segment's entry of
        `CodedTable.values`: its only value, or NaN. A wider bucket may have many values, so it is
        pointed at a last entry of NaN.
        """
        table, (nodes, numeric) = self._table, plans.shift.shape
        values = np.append(table.values, np.nan)
        is_within = plans.shift <= SEGMENT_BITS
        value_shift = np.where(is_within, SEGMENT_BITS - plans.shift, _ANY_BUCKET)
        first_value = np.where(is_within, np.arange(numeric) * SEGMENTS, len(values) - 1)
        return Windows(
            node_starts=np.arange(nodes + 1) * numeric,
            column=np.tile(table.coding.columns[:numeric], nodes),
            first_slot=(plans.table_starts[:-1, None] + plans.first_slots[:, :numeric]).ravel(),
            buckets=plans.buckets.ravel(),
            before=table.shard.zero_counts(nodes * numeric),
            values=values,
            value_at=((first_value << value_shift) + plans.low).ravel(),
            value_shift=value_shift.astype(np.int32).ravel(),
        )

    def _narrowed_codes(
        self, descent: Descent, cut_codes: Ints, parents: Places, sides: Places
    ) -> Ints:
        """Return each child's range of codes: its parent's, cut short in the tested column.

        `parents` and `sides` are by open child. The cut's own code may occur on both sides.
        """
        codes, splits = self._codes[parents], descent.splits
        children = np.flatnonzero(~np.isnan(splits.cut[parents]))
        places = self._table.place_of[splits.column[parents[children]]]
        first, last = codes[children, places].T
        edges = cut_codes[parents[children]].clip(first, last)
        codes[children, places, 1 - sides[children]] = edges
        return codes

    def _category_cells(self, column: int) -> CategoryCells:
        """Fetch the open nodes' cells of a column that has too many categories for the tables."""
        shard = self._table.shard
        packing = packing_for(MAX_ROWS, 1) if shard.rounding else packing_for(1, shard.n_classes)
        blocks = self.records.list_categories(column, packing)

        def scan() -> Iterator[tuple[NodeLists, Amounts]]:
            for entries, starts, amounts in (block.read_all() for block in blocks):
                yield NodeLists(entries, starts, np.empty(0), packing), amounts

        n_codes = shard.schema.columns[column].n_codes
        return CategoryCells(column, n_codes, scan, shard.store, shard.n_amounts)


def _only_column(categories: Categories, place: int) -> Categories:
    columns, first_slot, n_codes, node_starts = categories
    own = slice(place, place + 1)
    return Categories(columns[own], first_slot[own], n_codes[own], node_starts)


def _only_windows(windows: Windows, is_kept: NDArray[np.bool_]) -> Windows:
    """Drop the windows that `is_kept` does not mark. It is (nodes, windows of each node)."""
    by_window = set(Windows._fields) - {"node_starts", "values"}
    kept = {name: getattr(windows, name)[is_kept.ravel()] for name in by_window}
    return windows._replace(node_starts=starts_of(is_kept.sum(axis=1)), **kept)


def _on_a_cache_line(tables: Counts) -> Counts:
    """Return a view of `tables` that starts on a cache line, and so is a little shorter.

    Adding to a slot that lies across two lines takes twice as long.
    """
    cells, width = tables.ravel(), tables.shape[1]
    cells = cells[-cells.ctypes.data % _LINE_BYTES // cells.itemsize :]
    return cells[: len(cells) // width * width].reshape(-1, width)

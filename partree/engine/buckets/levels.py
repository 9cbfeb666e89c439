"""The counting engine as a strategy of the level loop. Rows stay on the rank that loaded them.

To find splits a rank sends each node's table to its owner, and the cells of a few small buckets.
To apply them it sends nothing.
"""

from collections.abc import Iterator
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import even_blocks, starts_of
from partree.engine.buckets.coding import SEGMENTS
from partree.engine.buckets.nodes import Counting, NodeRecords, SlotsOfPiece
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
    def __init__(
        self, table: CodedTable, task: Task, rows: Places, slots_of: SlotsOfPiece | None
    ) -> None:
        """`rows` has the size of each open node. `slots_of` is as for `NodeRecords`."""
        self._table = table
        self._task = task
        self.planner = Planner(table, task.comm.size)
        self.records = NodeRecords(table, task.scoring, len(rows), slots_of)
        self.work: list[LevelWork] = []
        # (nodes, numeric places, 2): the first and last code that each open node may have.
        self._codes = np.tile(self.planner.all_codes, (len(rows), 1, 1))
        self._plans = self.planner.plan(rows, self._codes)
        starts = self._plans.table_starts
        self._buffers = [table.shard.zero_counts(0)] * 2
        # The counts of this rank's rows alone.
        self._tables = self._room_for_tables(int(starts[-1]))
        self.records.count(Counting(np.arange(len(rows)), rows, self._plans), self._tables, starts)

    def find_splits(self, frontier: Frontier) -> Decisions:
        table, plans, comm = self._table, self._plans, self._task.comm
        level = SplitSearch(frontier, self._task.scoring, comm)
        for column in table.untabled_columns:
            if frontier.may_test is None or frontier.may_test[:, column].any():
                with level.only_where_allowed(column):
                    level.scan_categories(self._category_cells(column))
        starts = plans.table_starts
        first_nodes = starts.searchsorted(even_blocks(int(starts[-1]), comm.size))
        first_nodes[-1] = len(frontier)
        search = TableSearch(level, first_nodes, comm, table.workers)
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
                with level.only_where_allowed(column):
                    search.search_categories(_only_column(categories, place), tables)
            is_tested = frontier.may_test[search.own, columns[:numeric]]
        rounds = self._search_cuts(search, own, tables, is_tested) if numeric else []
        self.work.append(LevelWork(int(starts[-1]), rounds))
        return level.elect()

    def apply_splits(self, descent: Descent) -> None:
        """Only the smaller child is counted, where the larger keeps its parent's plan."""
        parents = np.flatnonzero(descent.splits.n_branches).repeat(2)  # by child
        rows, opened = descent.child_rows, np.flatnonzero(descent.child_slots >= 0)
        keeps_plan = rows[opened] * _SHRINKING >= self._plans.rows[parents[opened]]
        cut_codes = self._table.codes_of_cuts(descent.splits)
        self._codes = self._narrowed_codes(descent, cut_codes, parents[opened], opened & 1)
        new_plans = self.planner.plan(rows[opened[~keeps_plan]], self._codes[~keeps_plan])
        chosen = np.where(
            keeps_plan, parents[opened], len(self._plans) + np.cumsum(~keeps_plan) - 1
        )
        plans = self._plans.joined(new_plans).take(chosen)

        is_larger = (opened & 1) != descent.smaller_child[parents[opened]]
        derived = np.flatnonzero(keeps_plan & is_larger)  # these and `counted` are slots
        counted = np.flatnonzero(~(keeps_plan & is_larger))
        # A sibling that has no table of the same plan is counted into one, past the open nodes'.
        siblings = opened[derived] ^ 1
        sibling_tables = descent.child_slots[siblings].astype(np.int64)
        is_extra = ~np.append(keeps_plan, False)[sibling_tables]
        sibling_tables[is_extra] = len(opened) + np.arange(is_extra.sum())
        all_plans = plans.joined(plans.take(derived[is_extra]))
        filled = np.concatenate([counted, sibling_tables[is_extra]])
        children = np.concatenate([opened[counted], siblings[is_extra]])

        starts = all_plans.table_starts
        tables = self._room_for_tables(int(starts[-1]))
        counting = Counting(children, rows[children], all_plans.take(filled))
        self.records.move_and_count(descent, cut_codes, counting, tables, starts[filled])
        wholes = self._plans.table_starts[parents[opened[derived]]]
        by_table = [wholes, starts[sibling_tables], starts[derived], np.diff(starts)[derived]]
        wholes, parts, rests, sizes = np.array(by_table) * tables.shape[1]
        subtract_tables(self._tables.ravel(), wholes, tables.ravel(), parts, rests, sizes)
        self._plans, self._tables = plans, tables[: starts[len(opened)]]

    def _room_for_tables(self, slots: int) -> Counts:
        """Two buffers take turns, since the first write to new memory costs more than a count."""
        spare = self._buffers.pop(0)
        if len(spare) < slots:
            spare = _on_a_cache_line(self._table.shard.zero_counts(4 * slots + _LINE_BYTES))
        self._buffers.append(spare)
        return spare[:slots]

    def _search_cuts(
        self, search: TableSearch, own: Plans, tables: Counts, is_tested: NDArray[np.bool_]
    ) -> list[Round]:
        """`is_tested` is (this rank's nodes, numeric places)."""
        numeric, store = self._table.n_numeric, self._table.shard.store
        windows, tested = self._windows(own), np.flatnonzero(is_tested)
        if len(tested) < is_tested.size:
            windows = _only_windows(windows, is_tested)
        occupied = np.zeros((is_tested.size, 2), np.int32)
        found, occupied[tested] = search.search_windows(windows, tables)
        codes = own.codes_of(occupied.reshape(-1, numeric, 2))
        codes = np.where(is_tested[..., None], codes, self._codes[search.own])
        self._codes = search.comm.allgather(codes.astype(np.uint16))[0].astype(np.int32)
        slots = found.slot - own.table_starts[found.buckets.node]
        live = tell_live(search, found, tested[found.window] % numeric, slots)
        self.planner.note_live_buckets(self._plans, live["place"], live["rows"])
        pull, all_slots = partial(self.records.pull, self._plans), int(self._plans.table_starts[-1])
        rounds = refine(search, all_slots, live, found.buckets, pull, store)
        search.finish()
        return rounds

    def _windows(self, plans: Plans) -> Windows:
        """One for each node and numeric column. A bucket within one segment may have one value."""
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
        """The parents' codes. In the tested column, only those of the child's side of the cut."""
        codes, splits = self._codes[parents], descent.splits
        children = np.flatnonzero(~np.isnan(splits.cut[parents]))
        places = self._table.place_of[splits.column[parents[children]]]
        first, last = codes[children, places].T
        edges = cut_codes[parents[children]].clip(first, last)
        codes[children, places, 1 - sides[children]] = edges
        return codes

    def _category_cells(self, column: int) -> CategoryCells:
        """For a column of so many categories that a small node sends its cells, and no table."""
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
    """`is_kept` is (nodes, windows of each node)."""
    by_window = set(Windows._fields) - {"node_starts", "values"}
    kept = {name: getattr(windows, name)[is_kept.ravel()] for name in by_window}
    return windows._replace(node_starts=starts_of(is_kept.sum(axis=1)), **kept)


def _on_a_cache_line(tables: Counts) -> Counts:
    """Most of the same memory. Adding to a slot that lies across two lines takes twice as long."""
    cells, width = tables.ravel(), tables.shape[1]
    cells = cells[-cells.ctypes.data % _LINE_BYTES // cells.itemsize :]
    return cells[: len(cells) // width * width].reshape(-1, width)

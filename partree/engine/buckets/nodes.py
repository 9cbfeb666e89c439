"""Where each open node's records are on this rank, and the passes over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.shard import Rows
from partree.engine.buckets.plans import Plans
from partree.engine.buckets.table import CodedTable, Piece
from partree.engine.frontier import Descent
from partree.engine.summing import with_amounts
from partree.kernels.arrays import Amounts, Counts, Ints, Places, Records
from partree.kernels.buckets import records as kernels
from partree.kernels.buckets.cells import cells_of
from partree.kernels.buckets.records import Moves, Pulled, Runs, SlotMaps, Wanted
from partree.kernels.entries import Packing
from partree.kernels.scoring import Scoring
from partree.storage.store import Block
from partree.threads import runs_of_even_work
from partree.tree.splits import expand_runs

SlotsOfPiece = Callable[[Piece], Ints]  # each of a piece's rows' open node, or -1
Loaded = tuple[Records, Runs, dict[int, NDArray[Any]]]  # a piece, with some of its columns

_FIELDS_AT_ONCE = 256
_FEW_ROWS = 1 / 32  # of a block, which are quicker to pick out than to mark
_LEAST_OPEN_SHARE = 0.75  # of the records that are written to disk


class Counting(NamedTuple):
    """Tables to fill: for each, the child whose rows it counts, and their number on all ranks."""

    children: Places
    rows: Places
    plans: Plans


class NodeRecords:
    """In each piece of the table, an open node's records are one run."""

    def __init__(
        self, table: CodedTable, scoring: Scoring, nodes: int, slots_of: SlotsOfPiece | None
    ) -> None:
        """Without `slots_of`, all rows are in one node, and the table's own records are moved."""
        self._table = table
        self._scoring = scoring
        self._n_amounts = table.shard.n_amounts
        self._store = table.shard.store
        self._workers = table.workers
        self._blocks = list(table.records)
        self._runs = [Runs(*np.array([[0], block.lengths])) for block in self._blocks]
        self._left_for_later: list[list[Block]] = [[] for _ in self._blocks]
        self._subtrees = 0
        if slots_of:
            for number, (piece, block) in enumerate(zip(table.pieces, table.records, strict=True)):
                records, self._runs[number] = _grouped(block.read(0), slots_of(piece), nodes)
                self._blocks[number] = self._store.keep(records)

    def count(self, counting: Counting, tables: Counts, table_starts: Places) -> None:
        """Fill the open nodes' tables."""
        for group in self._table.groups():
            pieces = [(self._blocks[piece].read(0), self._runs[piece]) for piece in group]
            self._count(pieces, counting, tables, table_starts, group.start == 0)

    def move_and_count(
        self,
        descent: Descent,
        cut_codes: Ints,
        counting: Counting,
        tables: Counts,
        table_starts: Places,
    ) -> None:
        """Move the records to their children, and fill the tables of some of those."""
        splits, is_open = descent.splits, descent.child_slots >= 0
        parents = np.flatnonzero(splits.n_branches)
        column = np.full(len(splits), -1, np.int32)
        is_needed = (is_open | descent.left_for_later).reshape(-1, 2).any(axis=1)
        column[parents[is_needed]] = splits.column[parents[is_needed]]
        moves = Moves(column, self._table.place_of[column], cut_codes, splits.tests)
        tested = np.unique(column[column >= 0]).tolist()
        most_codes = int(splits.codes.max(initial=0)) + 1

        def move(loaded: Loaded) -> tuple[Records, Runs]:
            records, runs, columns = loaded
            middles, strays = runs.starts.copy(), np.empty((2, kernels.ROWS_AT_ONCE), np.int32)
            table = (cells_of(columns), np.empty(most_codes, np.uint8))
            kernels.move_records(
                records, records.view(np.int64), runs, moves, *table, strays, middles
            )
            edges = np.column_stack([runs.starts, middles, runs.stops])[parents]
            return records, Runs(edges[:, :2].ravel(), edges[:, 1:].ravel())

        for group in self._table.groups():
            pieces = list(self._workers.map(move, self._loaded(group, tested)))
            self._count(pieces, counting, tables, table_starts, group.start == 0)
            for piece, (records, children) in zip(group, pieces, strict=True):
                self._set_aside(piece, records, _of(children, descent.left_for_later))
                self._keep(piece, records, _of(children, is_open))
        self._subtrees += int(descent.left_for_later.sum())

    def pull(self, plans: Plans, live: NDArray[Any]) -> list[Block]:
        """The cells in the live buckets, as a block of `Pulled` for each piece."""
        node_starts = live["node"].searchsorted(np.arange(len(plans) + 1))
        place, slot = live["place"].copy(), live["slot"].copy()
        wanted = Wanted(node_starts, place, self._table.coding.columns[place], slot)
        columns, most = np.unique(wanted.column).tolist(), int(live["rows"].sum())
        slots, largest_table = plans.slots, plans.first_slots[:, -1].max()

        def pull(loaded: Loaded) -> Pulled:
            records, runs, values = loaded
            size = min(most, len(records) * len(columns))
            out = kernels.room_for_cells(size, self._n_amounts)
            bucket_at = np.full(largest_table, -1, np.int32)
            count = kernels.pull_cells(
                records,
                records.view(np.int64),
                runs,
                slots,
                wanted,
                cells_of(values),
                bucket_at,
                out,
            )
            return Pulled(out.tags[:count], out.values[:count], out.amounts[:count])

        return self._keep_each(pull, columns)

    def list_categories(self, column: int, packing: Packing) -> list[Block]:
        """By piece: the open nodes' cells as entries, where each node starts, and amounts."""

        def listed(loaded: Loaded) -> tuple[Places, Places, Amounts]:
            records, runs, values = loaded
            starts = starts_of(runs.stops - runs.starts)
            entries = np.empty(starts[-1], np.int64)
            amounts = np.empty((starts[-1], self._n_amounts), np.int64)
            source = (records, records.view(np.int64), runs, cells_of(values))
            kernels.list_categories(*source, column, packing.key_shift, entries, amounts)
            return entries, starts, amounts

        return self._keep_each(listed, [column])

    def rows_left_for_later(self) -> Iterator[Rows]:
        """From each of the shard's blocks. Slots number such children in order; others get -1."""
        pieces, set_aside = self._table.pieces, self._left_for_later

        def with_slots(group: range, rows: Rows) -> Rows:
            parts = [(pieces[i].start, block) for i in group for block in set_aside[i]]
            none = np.empty(0, np.int32)
            row_ids = np.concatenate([none, *(start + block.read(0) for start, block in parts)])
            subtrees = np.concatenate([none, *(block.read(1) for _, block in parts)])
            if len(row_ids) < _FEW_ROWS * len(rows.labels):
                columns = [column.take(row_ids) for column in rows.columns]
                return Rows(columns, rows.labels.take(row_ids), subtrees)
            slots = np.full(len(rows.labels), -1, np.int32)
            slots[row_ids] = subtrees
            return rows._replace(slots=slots)

        return map(with_slots, self._table.groups(), self._table.shard.scan())

    def _keep_each(self, make: Callable[[Loaded], Any], columns: list[int]) -> list[Block]:
        """The arrays that `make` gives for each piece, in the store."""
        return [
            self._store.keep(*arrays)
            for group in self._table.groups()
            for arrays in self._workers.map(make, self._loaded(group, columns))
        ]

    def _loaded(self, group: range, columns: list[int]) -> list[Loaded]:
        return [
            (self._blocks[piece].read(0), self._runs[piece], self._table.columns_of(piece, columns))
            for piece in group
        ]

    def _count(
        self,
        pieces: list[tuple[Records, Runs]],
        counting: Counting,
        tables: Counts,
        table_starts: Places,
        is_first: bool,
    ) -> None:
        """The first pieces that are counted fill the tables, which may hold anything until then."""
        slots, threads = counting.plans.slots, self._workers.count
        sizes = np.diff(counting.plans.table_starts)

        def count(some: list[tuple[Records, Runs]], run: range, out: Counts) -> Counts:
            own = slice(run.start, run.stop)
            own_slots = SlotMaps(*(array[own] for array in slots))
            for place, (records, runs) in enumerate(some):
                counted = _of(runs, counting.children[own])
                width = records.shape[1]
                room = np.zeros((4, width * -(-_FIELDS_AT_ONCE // width)), np.int32)
                cleared = sizes[own] * (is_first and place == 0)
                into = (table_starts[own], cleared, out.shape[1], room, out.ravel())
                fields, scoring = (
                    records.ravel(),
                    with_amounts(self._scoring, rows=room.shape[1] // width),
                )
                source = (fields, fields.view(np.int64), scoring, width, counted)
                kernels.count_records(*source, own_slots, *into)
            return out

        is_even = counting.rows.max(initial=0) * 8 * threads <= counting.rows.sum()
        if is_even or tables.nbytes * (threads - 1) > self._store.step_bytes:
            runs = runs_of_even_work(counting.rows, threads)  # so threads take whole tables
            self._workers.run(lambda run: count(pieces, run, tables), runs)
            return
        every = range(len(counting.children))  # each thread counts its piece into its own copy
        private = [tables, *(np.zeros(tables.shape, tables.dtype) for _ in pieces[1:])]
        self._workers.run(lambda i: count([pieces[i]], every, private[i]), range(len(pieces)))
        for own in private[1:]:
            tables += own

    def _set_aside(self, piece: int, records: Records, later: Runs) -> None:
        if len(sizes := later.stops - later.starts):
            own = records.take(expand_runs(later.starts, sizes), axis=0)
            numbers = np.arange(self._subtrees, self._subtrees + len(sizes), dtype=np.int32)
            self._left_for_later[piece].append(
                self._store.keep(_row_ids(own), numbers.repeat(sizes))
            )

    def _keep(self, piece: int, records: Records, runs: Runs) -> None:
        sizes = runs.stops - runs.starts
        if self._store.on_disk and sizes.sum() < _LEAST_OPEN_SHARE * len(records):
            records, starts = (
                records.take(expand_runs(runs.starts, sizes), axis=0),
                starts_of(sizes),
            )
            runs = Runs(starts[:-1], starts[1:])
        self._blocks[piece], self._runs[piece] = self._store.keep(records), runs


def _of(runs: Runs, nodes: NDArray[Any]) -> Runs:
    return Runs(runs.starts[nodes], runs.stops[nodes])


def _row_ids(records: Records) -> Ints:
    return np.asarray(records[:, 1].astype(np.int32) << 16 | records[:, 0])


def _grouped(records: Records, slots: Ints, nodes: int) -> tuple[Records, Runs]:
    """A copy of the records of the rows that have a slot, in order of slot."""
    own = (slots.take(_row_ids(records)) + 1).astype(np.min_scalar_type(nodes))
    absent, *_ = sizes = np.bincount(own, minlength=nodes + 1)
    order, starts = np.argsort(own, kind="stable")[absent:], starts_of(sizes[1:])
    return records.take(order, axis=0), Runs(starts[:-1], starts[1:])

"""Keep this rank's records grouped by open node, and make the passes over them.

The passes count records into tables, move them to children, and pull cells out of live buckets.
`__init__.py` defines those words, and table.py defines pieces and their groups.
"""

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

OpenNodesOfPiece = Callable[[Piece], Ints]  # gives each row of a piece its open node, or -1
# A piece in memory: its records, each open node's run of them, and some of its columns by index.
_LoadedPiece = tuple[Records, Runs, dict[int, NDArray[Any]]]

_FIELDS_AT_ONCE = 256  # of records, that the counting kernel turns into slots in one loop
_FEW_ROWS = 1 / 32  # below this share of a block, rows are quicker to copy out than to mark
_LEAST_OPEN_SHARE = 0.75  # if a smaller share of records is open, only those are written to disk


class TablesToFill(NamedTuple):
    """The count tables that one pass fills. Each field has an item for each table."""

    nodes: Places  # whose records to count: an open node, or after a move, any child of the descent
    rows: Places  # that the node has on all ranks
    plans: Plans


class NodeRecords:
    """This rank's records. In each piece of the coded table, an open node's records are one run."""

    def __init__(
        self,
        table: CodedTable,
        scoring: Scoring,
        nodes: int,
        open_nodes_of: OpenNodesOfPiece | None,
    ) -> None:
        """Group the table's records by node, in a copy.

        Without `open_nodes_of`, all rows are in one node. No copy is then made, so later moves
        reorder the table's own records.
        """
        self._table = table
        self._scoring = scoring
        self._n_amounts = table.shard.n_amounts
        self._store = table.shard.store
        self._workers = table.workers
        self._blocks = list(table.records)
        self._runs = [Runs(*np.array([[0], block.lengths])) for block in self._blocks]
        # By piece: blocks of (row ids, subtree numbers), for the children that left the levels.
        self._left_for_later: list[list[Block]] = [[] for _ in self._blocks]
        self._n_subtrees = 0
        if open_nodes_of:
            for number, (piece, block) in enumerate(zip(table.pieces, table.records, strict=True)):
                records, self._runs[number] = _grouped(block.read(0), open_nodes_of(piece), nodes)
                self._blocks[number] = self._store.keep(records)

    def count(self, to_fill: TablesToFill, tables: Counts, table_starts: Places) -> None:
        """Fill the open nodes' tables. Table i starts at the slot `table_starts[i]` of `tables`."""
        for group in self._table.groups():
            pieces = [(self._blocks[piece].read(0), self._runs[piece]) for piece in group]
            self._count(pieces, to_fill, tables, table_starts, is_first=group.start == 0)

    def move_and_count(
        self,
        descent: Descent,
        cut_codes: Ints,
        to_fill: TablesToFill,
        tables: Counts,
        table_starts: Places,
    ) -> None:
        """Move the records to their children, and fill some children's tables in the same pass.

        `cut_codes` has the code of each split's cut. Afterwards the open children are the open
        nodes.
        """
        splits, is_open = descent.splits, descent.child_numbers >= 0
        parents = np.flatnonzero(splits.n_branches)
        column = np.full(len(splits), -1, np.int32)  # it stays -1 where both children are closed
        is_needed = (is_open | descent.left_for_later).reshape(-1, 2).any(axis=1)
        column[parents[is_needed]] = splits.column[parents[is_needed]]
        moves = Moves(column, self._table.place_of[column], cut_codes, splits.tests)
        tested = np.unique(column[column >= 0]).tolist()
        most_codes = int(splits.codes.max(initial=0)) + 1

        def move(loaded: _LoadedPiece) -> tuple[Records, Runs]:
            """Partition each node's run, and return the runs of all children."""
            records, runs, columns = loaded
            middles = runs.starts.copy()
            strays = np.empty((2, kernels.ROWS_AT_ONCE), np.int32)
            table = (cells_of(columns), np.empty(most_codes, np.uint8))
            kernels.move_records(
                records, records.view(np.int64), runs, moves, *table, strays, middles
            )
            edges = np.column_stack([runs.starts, middles, runs.stops])[parents]
            return records, Runs(edges[:, :2].ravel(), edges[:, 1:].ravel())

        for group in self._table.groups():
            pieces = list(self._workers.map(move, self._loaded(group, tested)))
            self._count(pieces, to_fill, tables, table_starts, is_first=group.start == 0)
            for piece, (records, children) in zip(group, pieces, strict=True):
                self._set_aside(piece, records, _runs_of(children, descent.left_for_later))
                self._keep(piece, records, _runs_of(children, is_open))
        self._n_subtrees += int(descent.left_for_later.sum())

    def pull(self, plans: Plans, live: NDArray[Any]) -> list[Block]:
        """Fetch this rank's cells of the live buckets, as a block of `Pulled` for each piece.

        `live` has the dtype `refining.LIVE`, and is in order of node. `plans` are the open nodes'.
        """
        node_starts = live["node"].searchsorted(np.arange(len(plans) + 1))
        place, slot = live["place"].copy(), live["slot"].copy()
        wanted = Wanted(node_starts, place, self._table.coding.columns[place], slot)
        columns, most = np.unique(wanted.column).tolist(), int(live["rows"].sum())
        slots, largest_table = plans.slots, plans.first_slots[:, -1].max()

        def pull(loaded: _LoadedPiece) -> Pulled:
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
        """Turn the open nodes' cells of a categorical column into list entries.

        Returns a block for each piece, of its entries, where each node's start, and the rows'
        amounts.
        """

        def listed(loaded: _LoadedPiece) -> tuple[Places, Places, Amounts]:
            records, runs, values = loaded
            starts = starts_of(runs.stops - runs.starts)
            entries = np.empty(starts[-1], np.int64)
            amounts = np.empty((starts[-1], self._n_amounts), np.int64)
            source = (records, records.view(np.int64), runs, cells_of(values))
            kernels.list_categories(*source, column, packing.key_shift, entries, amounts)
            return entries, starts, amounts

        return self._keep_each(listed, [column])

    def rows_left_for_later(self) -> Iterator[Rows]:
        """Yield the rows of the children that left the levels, for each block of the shard.

        `open_nodes` numbers those children in the order in which they left. Other rows are either
        dropped, or have -1.
        """
        # The iterator must not refer to `self`, so that the records can be freed before it is read.
        pieces, set_aside = self._table.pieces, self._left_for_later

        def with_open_nodes(group: range, rows: Rows) -> Rows:
            parts = [(pieces[i].start, block) for i in group for block in set_aside[i]]
            none = np.empty(0, np.int32)
            row_ids = np.concatenate([none, *(start + block.read(0) for start, block in parts)])
            subtrees = np.concatenate([none, *(block.read(1) for _, block in parts)])
            if len(row_ids) < _FEW_ROWS * len(rows.labels):
                columns = [column.take(row_ids) for column in rows.columns]
                return Rows(columns, rows.labels.take(row_ids), subtrees)
            open_nodes = np.full(len(rows.labels), -1, np.int32)
            open_nodes[row_ids] = subtrees
            return rows._replace(open_nodes=open_nodes)

        return map(with_open_nodes, self._table.groups(), self._table.shard.scan())

    def _keep_each(self, make: Callable[[_LoadedPiece], Any], columns: list[int]) -> list[Block]:
        """Run `make` on each piece, with these columns loaded, and store the arrays it returns."""
        return [
            self._store.keep(*arrays)
            for group in self._table.groups()
            for arrays in self._workers.map(make, self._loaded(group, columns))
        ]

    def _loaded(self, group: range, columns: list[int]) -> list[_LoadedPiece]:
        return [
            (self._blocks[piece].read(0), self._runs[piece], self._table.columns_of(piece, columns))
            for piece in group
        ]

    def _count(
        self,
        pieces: list[tuple[Records, Runs]],
        to_fill: TablesToFill,
        tables: Counts,
        table_starts: Places,
        *,
        is_first: bool,
    ) -> None:
        """Add one group of pieces to the tables. The first group of a pass clears them first."""
        slots, threads = to_fill.plans.slots, self._workers.count
        sizes = np.diff(to_fill.plans.table_starts)

        def count(some: list[tuple[Records, Runs]], run: range, out: Counts) -> None:
            """Count some pieces into a run of the tables."""
            own = slice(run.start, run.stop)
            own_slots = SlotMaps(*(array[own] for array in slots))
            for number, (records, runs) in enumerate(some):
                fields, width = records.ravel(), records.shape[1]
                records_at_once = -(-_FIELDS_AT_ONCE // width)
                room = np.zeros((4, width * records_at_once), np.int32)
                scoring = with_amounts(self._scoring, rows=records_at_once)
                counted = _runs_of(runs, to_fill.nodes[own])
                cleared = sizes[own] if is_first and number == 0 else np.zeros_like(sizes[own])
                source = (fields, fields.view(np.int64), scoring, width, counted)
                into = (table_starts[own], cleared, out.shape[1], room, out.ravel())
                kernels.count_records(*source, own_slots, *into)

        is_even = to_fill.rows.max(initial=0) * 8 * threads <= to_fill.rows.sum()
        if is_even or tables.nbytes * (threads - 1) > self._store.step_bytes:
            # Threads take whole tables, if no node is much of the work or copies would not fit.
            runs = runs_of_even_work(to_fill.rows, threads)
            self._workers.run(lambda run: count(pieces, run, tables), runs)
            return
        # Otherwise each thread counts one piece into its own copy of all the tables.
        every = range(len(to_fill.nodes))
        private = [tables, *(np.zeros(tables.shape, tables.dtype) for _ in pieces[1:])]
        self._workers.run(lambda i: count([pieces[i]], every, private[i]), range(len(pieces)))
        for own in private[1:]:
            tables += own

    def _set_aside(self, piece: int, records: Records, later: Runs) -> None:
        """Store the row ids of the children that leave the levels, with their subtrees' numbers."""
        if len(sizes := later.stops - later.starts):
            own = records.take(expand_runs(later.starts, sizes), axis=0)
            numbers = np.arange(self._n_subtrees, self._n_subtrees + len(sizes), dtype=np.int32)
            self._left_for_later[piece].append(
                self._store.keep(_row_ids(own), numbers.repeat(sizes))
            )

    def _keep(self, piece: int, records: Records, runs: Runs) -> None:
        """Store a piece's moved records. On disk, drop the closed ones once they are many."""
        sizes = runs.stops - runs.starts
        if self._store.on_disk and sizes.sum() < _LEAST_OPEN_SHARE * len(records):
            records = records.take(expand_runs(runs.starts, sizes), axis=0)
            starts = starts_of(sizes)
            runs = Runs(starts[:-1], starts[1:])
        self._blocks[piece], self._runs[piece] = self._store.keep(records), runs


def _runs_of(runs: Runs, nodes: NDArray[Any]) -> Runs:
    return Runs(runs.starts[nodes], runs.stops[nodes])


def _row_ids(records: Records) -> Ints:
    """Read each record's row id within its piece, which is in its first two fields."""
    return np.asarray(records[:, 1].astype(np.int32) << 16 | records[:, 0])


def _grouped(records: Records, open_nodes: Ints, nodes: int) -> tuple[Records, Runs]:
    """Copy the records of the rows that are in open nodes, in order of node, and give their runs.

    `open_nodes` is by row id.
    """
    keys = (open_nodes.take(_row_ids(records)) + 1).astype(np.min_scalar_type(nodes))
    sizes = np.bincount(keys, minlength=nodes + 1)  # the first counts the rows that are in none
    order = np.argsort(keys, kind="stable")[sizes[0] :]
    starts = starts_of(sizes[1:])
    return records.take(order, axis=0), Runs(starts[:-1], starts[1:])

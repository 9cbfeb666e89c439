"""The table that a forest's trees share, and the keys of one node's rows."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Amounts, Entries, Flags, Floats, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, Packing, key_of, row_of
from partree.kernels.jit import helper, inlined, kernel, view
from partree.kernels.prefetching import prefetch

_ROWS_AT_ONCE = 64  # few enough that their cache lines are still there for the last column


class KeyedTable(NamedTuple):
    """Every row's *key* in every column.

    A key is a category's code, or a number's index among its column's sorted distinct values.
    """

    keys: IntTable  # (rows, columns): a small node's rows lie far apart, so each is fetched whole
    is_categorical: Flags
    values: Floats  # by key, for one numeric column after another, with NaN last
    value_starts: Offsets
    packing: Packing


class NodeKeys(NamedTuple):
    """One node's rows, in the columns that are being searched."""

    columns: Ints
    keys: IntTable  # (columns, at least the node's rows)
    amounts: Amounts  # (the node's rows, 2)
    start: int  # of the node in its tree's sample. An entry's row id is an index in that sample


@kernel
def write_keys(entries: Entries, packing: Packing, column: int, table_keys: IntTable) -> None:
    """Fill one column of the table from its sorted list."""
    for entry in entries:
        table_keys[at(row_of(entry, packing)), at(column)] = key_of(entry, packing)


@helper
def fetch_keys(table_keys: IntTable, rows: Ints, columns: Ints, out: IntTable) -> None:
    """Gather the keys of these rows and columns into `out`, which is (columns, rows)."""
    for start in range(0, rows.size, _ROWS_AT_ONCE):
        own, next_rows = rows[start : start + _ROWS_AT_ONCE], rows[start + _ROWS_AT_ONCE :]
        for place in range(columns.size):
            column, keys = at(columns[place]), out[place, start:]
            for i in range(own.size):
                keys[i] = table_keys[at(own[i]), column]
                if i < next_rows.size:
                    prefetch(table_keys, next_rows[i] * table_keys.shape[1] + columns[place])


@view
def list_of(table: KeyedTable, column: int, entries: Entries) -> NodeLists:
    """Wrap one node's entries of a column, so that the kernels for lists can read their values.

    The result's `starts` are only a stand-in, and must not be read.
    """
    values = table.values[table.value_starts[column] : table.value_starts[column + 1]]
    return NodeLists(entries, table.value_starts, values, table.packing)


@inlined
def missing_key(table: KeyedTable, column: int) -> int:
    """Return a numeric column's key for a missing value, or -1 if it has no missing value."""
    start, stop = table.value_starts[column], table.value_starts[column + 1]
    return int(stop - start - 1) if np.isnan(table.values[stop - 1]) else -1

"""Make the table from which a forest's trees grow, in which a *key* stands for each value.

A number's key is its index among its column's sorted distinct values, of which a missing value is
the last. A category's key is its code.
"""

from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.schema import Schema
from partree.engine.lists.local_sort import LocalSorter
from partree.kernels.arrays import Floats, IntTable
from partree.kernels.drawn.table import KeyedTable, write_keys
from partree.kernels.entries import Packing, packing_for
from partree.threads import Workers, runs_of_even_work


def keyed_table(
    cells: list[NDArray[Any]], schema: Schema, workers: Workers, comm: Communicator
) -> KeyedTable:
    """Collective. Give every rank the keys of all ranks' rows, in rank order.

    `cells` has this rank's rows, as an array for each column. Sorting takes as long as growing a
    tree or two, so each rank sorts only the columns that it *owns*, and sends their keys.
    """
    total_rows = int(comm.allreduce(np.array([len(cells[0])]), "sum")[0])
    is_categorical = np.array([column.is_categorical for column in schema.columns])
    owned = [range(*ends) for ends in pairwise(even_blocks(len(cells), comm.size))]  # by rank
    keys, values = _keys_and_values(
        _owned_columns(cells, owned, comm), is_categorical[owned[comm.rank]], total_rows, workers
    )
    starts = starts_of(comm.allgather(np.array(list(map(len, values)), np.int64))[0])
    if comm.size == 1:
        joined = _joined(values, np.dtype(np.float64))
    else:
        keys = _keys_of_all_ranks(keys, owned, comm)
        # The values travel as float32 if all numeric cells are that narrow.
        floats = np.result_type(np.float32, *(c.dtype for c in cells if c.dtype.kind == "f"))
        joined = comm.allgather(_joined(values, floats))[0].astype(np.float64, copy=False)
    return KeyedTable(keys, is_categorical, joined, starts, _packing(total_rows))


def cells_of(table: KeyedTable, rows: NDArray[np.int64]) -> list[NDArray[Any]]:
    """Turn the keys of these rows back into numbers and codes, as an array for each column."""
    return [
        keys if table.is_categorical[place] else table.values[table.value_starts[place] + keys]
        for place, keys in enumerate(table.keys.take(rows, axis=0).T)
    ]


def _packing(rows: int) -> Packing:
    """Say how a sorted entry holds its key and its row. It needs no bits for a class."""
    return packing_for(rows, 1)


def _owned_columns(
    cells: list[NDArray[Any]], owned: list[range], comm: Communicator
) -> list[NDArray[Any]]:
    """Collective. Send each column to its owner, and return this rank's, with all their rows."""
    gathered = [[comm.gather(cells[c], owner)[0] for c in run] for owner, run in enumerate(owned)]
    return gathered[comm.rank]


def _keys_and_values(
    columns: list[NDArray[Any]], is_categorical: NDArray[np.bool_], rows: int, workers: Workers
) -> tuple[IntTable, list[Floats]]:
    """Return these whole columns' keys, as (rows, columns), and each one's distinct numbers."""
    packing, row_ids = _packing(rows), np.arange(rows)
    keys = np.empty((rows, len(columns)), np.int32)

    def fill_keys(places: range) -> list[Floats]:
        sorter, found = LocalSorter(packing), []
        for place in places:
            distinct = np.empty(0)
            if is_categorical[place]:
                keys[:, place] = columns[place]
            else:
                entries, distinct = sorter.sort(columns[place], row_ids)
                write_keys(entries, packing, place, keys)
            found.append(distinct)
        return found

    by_thread = runs_of_even_work(np.ones(len(columns)), workers.count)
    return keys, list(chain.from_iterable(workers.map(fill_keys, by_thread)))


def _joined(values: list[Floats], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Join the arrays and empty the list, so that they are never all held twice."""
    starts = starts_of(list(map(len, values)))
    joined = np.empty(starts[-1], dtype)
    while values:
        last = values.pop()
        joined[starts[len(values)] :][: len(last)] = last
    return joined


def _keys_of_all_ranks(own_keys: IntTable, owned: list[range], comm: Communicator) -> IntTable:
    """Collective. Set the ranks' keys side by side. Rank r has those of the columns `owned[r]`."""
    keys = np.empty((len(own_keys), owned[-1].stop), np.int32)
    for owner, run in enumerate(owned):
        if run:
            block = comm.broadcast(own_keys.ravel(), owner)
            keys[:, run.start : run.stop] = block.reshape(len(keys), len(run))
    return keys

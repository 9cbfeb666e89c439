"""Make the table from which a forest's trees grow, in which a *key* stands for each value.

A number's key is its index among its column's sorted distinct values. A category's is its code.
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
from partree.kernels.entries import packing_for
from partree.threads import Workers, runs_of_even_work


def keyed_table(
    cells: list[NDArray[Any]], schema: Schema, workers: Workers, comm: Communicator
) -> KeyedTable:
    """Collective. Give every rank the keys of all ranks' rows, in rank order.

    `cells` has this rank's rows, as an array for each column. Sorting takes as long as growing a
    tree or two, so each rank sorts only a run of the columns, and sends the others their keys.
    """
    size = int(comm.allreduce(np.array([len(cells[0])]), "sum")[0])
    is_categorical = np.array([column.is_categorical for column in schema.columns])
    runs = [range(*ends) for ends in pairwise(even_blocks(len(cells), comm.size))]
    own_columns = []
    for sorter, run in enumerate(runs):
        gathered = [comm.gather(cells[place], sorter)[0] for place in run]
        if sorter == comm.rank:
            own_columns = gathered
    keys, values = _keys_and_values(own_columns, is_categorical[runs[comm.rank]], size, workers)
    del own_columns, gathered
    starts = starts_of(comm.allgather(np.array(list(map(len, values)), np.int64))[0])
    if comm.size == 1:
        joined = _joined(values, np.dtype(np.float64))
    else:
        keys = _keys_of_all_ranks(keys, runs, comm)
        # The values travel as float32 if all numeric cells are that narrow.
        floats = np.result_type(np.float32, *(c.dtype for c in cells if c.dtype.kind == "f"))
        joined = comm.allgather(_joined(values, floats))[0].astype(np.float64, copy=False)
    return KeyedTable(keys, is_categorical, joined, starts, packing_for(size, 1))


def cells_of(table: KeyedTable, rows: NDArray[np.int64]) -> list[NDArray[Any]]:
    """Turn the keys of these rows back into numbers and codes, as an array for each column."""
    return [
        keys if table.is_categorical[place] else table.values[table.value_starts[place] + keys]
        for place, keys in enumerate(table.keys.take(rows, axis=0).T)
    ]


def _keys_and_values(
    cells: list[NDArray[Any]], is_categorical: NDArray[np.bool_], size: int, workers: Workers
) -> tuple[IntTable, list[Floats]]:
    """Return these whole columns' keys, as (rows, columns), and each one's distinct numbers."""
    packing, row_ids = packing_for(size, 1), np.arange(size)
    keys = np.empty((size, len(cells)), np.int32)

    def fill_keys(places: range) -> list[Floats]:
        sorter, found = LocalSorter(packing), []
        for place in places:
            distinct = np.empty(0)
            if is_categorical[place]:
                keys[:, place] = cells[place]
            else:
                entries, distinct = sorter.sort(cells[place], row_ids)
                write_keys(entries, packing, place, keys)
            found.append(distinct)
        return found

    runs = runs_of_even_work(np.ones(len(cells)), workers.count)
    return keys, list(chain.from_iterable(workers.map(fill_keys, runs)))


def _joined(values: list[Floats], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Join the arrays and empty the list, so that they are never all held twice."""
    starts = starts_of(list(map(len, values)))
    joined = np.empty(starts[-1], dtype)
    while values:
        own = values.pop()
        joined[starts[len(values)] :][: len(own)] = own
    return joined


def _keys_of_all_ranks(own: IntTable, runs: list[range], comm: Communicator) -> IntTable:
    """Collective. Set the ranks' keys side by side. Rank r has those of the columns `runs[r]`."""
    keys = np.empty((len(own), runs[-1].stop), np.int32)
    for sorter, run in enumerate(runs):
        if run:
            block = comm.broadcast(own.ravel(), sorter)
            keys[:, run.start : run.stop] = block.reshape(len(own), len(run))
    return keys

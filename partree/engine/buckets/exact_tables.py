"""Search count tables that have a slot for each value, as RainForest's and BOAT's do.

`__init__.py` defines the counting engine's words.
"""

import numpy as np

from partree.comm.communicator import Communicator, even_blocks
from partree.engine.buckets.search import Found, TableSearch
from partree.engine.lists.search import SplitSearch
from partree.kernels.arrays import Counts
from partree.kernels.buckets.categories import Categories
from partree.kernels.buckets.search import Windows
from partree.kernels.counted import Counted
from partree.threads import Workers


def search_tables(
    split_search: SplitSearch, counted: Counted, tables: Counts, first_node: int, comm: Communicator
) -> Found:
    """Collective. Add up the ranks' tables, and offer their best splits to `split_search`.

    `tables` is this rank's (nodes, slots, classes), for the open nodes from `first_node` on.
    `counted` gives each slot's column and value. A numeric column's last slot is for missing.

    Any other numeric slot whose value is NaN stands for several values, as in BOAT. Such slots are
    returned if they could hold the best cut or a value next to it. That node's cut is then unknown.
    """
    _, table_slots, classes = tables.shape
    first_nodes = even_blocks(len(tables), comm.size)
    search = TableSearch(split_search, first_node + first_nodes, comm, Workers())
    sums = search.add_up(tables.reshape(-1, classes), first_nodes * table_slots)
    nodes = len(search.totals)  # that this rank owns
    table_starts = np.arange(nodes) * table_slots
    starts, sizes = counted.first_slots[:-1], np.diff(counted.first_slots)  # by column
    if split_search.frontier.census_columns:
        is_used = sums.any(axis=1).reshape(-1, table_slots)
        by_column = np.add.reduceat(is_used, starts, axis=1, dtype=np.int32)
        split_search.n_values[counted.columns, search.own] = by_column.T

    categorical, numeric = counted.is_categorical, ~counted.is_categorical
    categories = Categories(
        counted.columns[categorical], starts[categorical], sizes[categorical], table_starts
    )
    search.search_categories(categories, sums)

    numeric_starts = starts[numeric].astype(np.int64)
    n_windows = nodes * len(numeric_starts)
    windows = Windows(
        node_starts=np.arange(nodes + 1) * len(numeric_starts),
        column=np.tile(counted.columns[numeric], nodes),
        first_slot=np.add.outer(table_starts, numeric_starts).ravel(),
        buckets=np.tile(sizes[numeric] - 1, nodes),
        before=np.zeros((n_windows, classes), np.int32),
        values=counted.values,
        value_at=np.tile(numeric_starts, nodes),
        value_shift=np.zeros(n_windows, np.int32),
    )
    found, _ = search.search_windows(windows, sums)
    search.finish()
    return found

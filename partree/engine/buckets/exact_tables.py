"""Search count tables that have a slot for each value, such as RainForest's."""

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
    level: SplitSearch, counted: Counted, tables: Counts, first_node: int, comm: Communicator
) -> Found:
    """Collective. `tables` is this rank's (nodes, slots, classes), for a run of the level's nodes.

    A numeric slot whose value is NaN, but for each column's last, stands for several values. If it
    could hold the best cut or a value next to it, it is returned, and that cut is not to be used.
    """
    _, slots, classes = tables.shape
    first_nodes = even_blocks(len(tables), comm.size)
    search = TableSearch(level, first_node + first_nodes, comm, Workers())
    sums = search.add_up(tables.reshape(-1, classes), first_nodes * slots)
    nodes, starts, sizes = (
        len(search.totals),
        counted.first_slots[:-1],
        np.diff(counted.first_slots),
    )
    if level.frontier.census_columns:
        is_used = sums.any(axis=1).reshape(-1, slots)
        by_column = np.add.reduceat(is_used, starts, axis=1, dtype=np.int32)
        level.n_values[counted.columns, search.own] = by_column.T
    table_starts, words = np.arange(nodes) * slots, counted.is_categorical
    categories = Categories(counted.columns[words], starts[words], sizes[words], table_starts)
    search.search_categories(categories, sums)
    starts, windows = starts[~words].astype(np.int64), nodes * np.count_nonzero(~words)
    found, _ = search.search_windows(
        Windows(
            node_starts=np.arange(nodes + 1) * len(starts),
            column=np.tile(counted.columns[~words], nodes),
            first_slot=np.add.outer(table_starts, starts).ravel(),
            buckets=np.tile(sizes[~words] - 1, nodes),
            before=np.zeros((windows, classes), np.int32),
            values=counted.values,
            value_at=np.tile(starts, nodes),
            value_shift=np.zeros(windows, np.int32),
        ),
        sums,
    )
    search.finish()
    return found

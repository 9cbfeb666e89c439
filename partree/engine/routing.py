"""Find the training rows that belong to some of a tree's leaves, by sending them down the tree."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import Schema
from partree.data.shard import Rows, Shard
from partree.kernels.arrays import Places
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

Router = Callable[[Rows], NDArray[np.int32]]


def router(tree: Tree, leaves: Places, schema: Schema) -> Router:
    """Make a function that gives each row the index of its leaf in `leaves`, or else -1."""
    predictor = Predictor(tree, schema)
    number_of_node = np.full(len(tree), -1, np.int32)
    number_of_node[leaves] = np.arange(len(leaves))
    return lambda rows: number_of_node.take(predictor.nodes(predictor.values_of(rows)))


def routed(rows: Rows, open_nodes_of: Router) -> Rows:
    """Fill in the rows' `open_nodes`, and drop the rows that are in no open node."""
    open_nodes = open_nodes_of(rows)
    return rows._replace(open_nodes=open_nodes).where(open_nodes >= 0)


def rows_of_leaves(shard: Shard, tree: Tree, leaves: Places, comm: Communicator) -> Shard:
    """Collective. Make a shard of just these leaves' rows, from which a strategy can resume."""
    if len(tree) == 1:
        return shard
    open_nodes_of = router(tree, leaves, shard.schema)
    return shard.with_rows(
        (routed(rows, open_nodes_of) for rows in shard.scan()), len(leaves), comm
    )

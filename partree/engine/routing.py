"""Find the training rows of some of a tree's leaves."""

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
    """Gives each row's place among `leaves`, or -1."""
    predictor, slot_of_node = Predictor(tree, schema), np.full(len(tree), -1, np.int32)
    slot_of_node[leaves] = np.arange(len(leaves))

    return lambda rows: slot_of_node.take(predictor.nodes(predictor.values_of(rows)))


def routed(rows: Rows, slots_of: Router) -> Rows:
    """The rows that have a slot, with it."""
    slots = slots_of(rows)
    return rows._replace(slots=slots).where(slots >= 0)


def rows_of_leaves(shard: Shard, tree: Tree, leaves: Places, comm: Communicator) -> Shard:
    """Collective. A shard from which a strategy can go on with a partial tree."""
    if len(tree) == 1:
        return shard
    slots_of = router(tree, leaves, shard.schema)
    return shard.with_rows((routed(rows, slots_of) for rows in shard.scan()), len(leaves), comm)

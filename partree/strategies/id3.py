"""Distributed ID3 (Quinlan, 1986), with rank 0 as the coordinator and every rank as a site.

A rank holds its own rows, with ordered columns cut into bins. Only the coordinator holds the tree.
To find splits each sends the coordinator its count table for every open node.
To apply them the coordinator sends back each node's column, and the branches that stay open.

A branch is made only for a value that the node has. Any other value gets the node's majority, as it
would from the textbook's empty leaf.

The two ends are in sites/mpi_id3/, and the choice of columns in sites/id3_tree.py.
"""

from dataclasses import replace

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.bins import with_edges
from partree.engine.algorithm import Algorithm, Family
from partree.engine.loop import grow, levels_of
from partree.engine.task import Grown, Task
from partree.errors import InputError
from partree.sites.id3_tree import Chooser
from partree.sites.mpi_id3.coordinator import Coordinator
from partree.sites.mpi_id3.messages import FINISHED, REFUSED
from partree.sites.mpi_id3.site import Site
from partree.tree.tree import lone_leaf


def grow_id3(task: Task) -> Grown:
    """Collective. Only rank 0 gets the tree."""
    shard, options, comm, limits = task.shard, task.options, task.comm, task.limits
    assert options.bins
    with comm.meter.phase("setup"):
        schema = with_edges(shard, options.bins, comm)
        site = Site(shard, schema, comm)
    if comm.rank:
        site.serve()
        return Grown(None, schema)
    with comm.meter.phase("setup"):
        root = lone_leaf(site.send_class_counts())
        leaves = limits.unfinished(root)
        comm.broadcast(leaves.astype(np.int32))  # if it is empty, the sites take it for FINISHED
        scoring = replace(task, partial_tree=root).scoring
        coordinator = Coordinator(site, Chooser(schema, scoring, options.criterion), comm)
    try:
        tree, _ = grow(coordinator, task, root, leaves, holders=Communicator())
    except InputError as error:
        comm.broadcast(REFUSED)
        raise InputError(comm.broadcast_message(str(error), str)) from None
    if len(leaves):
        with comm.meter.phase("apply", levels_of(tree, limits)[-1].level):
            comm.broadcast(FINISHED)
    return Grown(tree, schema)


_FAMILY = Family(
    criteria=("entropy", "gain-ratio"),
    prunings=("none", "cost-complexity", "reduced-error", "pessimistic"),
    unseen="stay",
    defaults=lambda _: {"bins": 10},
    takes_bins=True,
    is_multiway=True,
    stays_in_memory=True,
)
ALGORITHM = Algorithm(grow_id3, _FAMILY, coordinator_keeps_tree=True)

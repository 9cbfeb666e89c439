"""Distributed ID3 (Quinlan, 1986), with rank 0 as the coordinator and every rank as a site.

A rank holds its own rows, with ordered columns cut into bins. Only the coordinator holds the tree.
To find splits each sends the coordinator its count table for every open node.
To apply them the coordinator sends back each node's column, and the branches that stay open.

A branch is made only for a value that the node has. Any other value gets the node's majority, as it
would from the textbook's empty leaf.
"""

from dataclasses import replace

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.bins import with_edges
from partree.data.shard import Shard
from partree.growth.loop import Grown, Limits, OnLevel, grow
from partree.kernels.scoring import ENTROPY, make_scoring
from partree.options import Options
from partree.sites.coordinator import Coordinator
from partree.sites.messages import FINISHED
from partree.sites.site import Site


def grow_id3(shard: Shard, options: Options, comm: Communicator, on_level: OnLevel) -> Grown:
    """Collective. Only rank 0 gets the tree."""
    assert options.bins
    with comm.meter.phase("setup"):
        schema = with_edges(shard, options.bins, comm)
        site = Site(shard, schema, comm)
    if comm.rank:
        site.serve()
        return Grown(None, schema)
    limits = Limits.of(options)
    with comm.meter.phase("setup"):
        root_counts = site.send_class_counts()
        root_is_open = limits.may_split(root_counts[np.newaxis], 0)
        comm.broadcast(np.flatnonzero(root_is_open).astype(np.int32))
        scoring = make_scoring(ENTROPY, options.min_samples_leaf, shard.total_rows)
        coordinator = Coordinator(site, schema, scoring, options.criterion == "gain-ratio", comm)
    tree = grow(coordinator, root_counts, limits, comm.meter, on_level)
    if root_is_open[0]:
        last_level = tree.depth - (
            not limits.may_split(tree.counts[tree.levels[-1]], tree.depth).any()
        )
        with comm.meter.phase("apply", last_level):
            comm.broadcast(FINISHED)
    return Grown(replace(tree, stops_at_unseen=True), schema)

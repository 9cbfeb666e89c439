"""BOAT (Gehrke, Ganti, Ramakrishnan and Loh, 1999): several levels of the exact tree in two scans.

The first scan draws a sample, which every rank gets. Trees grown from its resamples give a *coarse
tree*, whose numeric tests are confidence intervals. Each coarse node cuts every column into
*buckets* of values.
In the second scan, a rank counts its rows into those buckets, which gives the *tally*. A row inside
a node's interval cannot yet go on, so it is *held* at that node.
To find a split the ranks add up its node's buckets, and share the distinct values that it holds.
To apply it each sends its held rows on down, with no messages.

Whatever fails verification, or lies below the coarse tree, is grown by RainForest.
"""

from dataclasses import replace
from typing import Any

from partree.engine.algorithm import BINARY, Algorithm
from partree.engine.loop import grow
from partree.engine.task import Grown, Task
from partree.strategies.boat.sampling import coarse_tree, draw_sample
from partree.strategies.boat.scan import Scan
from partree.strategies.boat.state import gather_scan
from partree.strategies.boat.verification import Verifier
from partree.strategies.rainforest import grow_rainforest
from partree.tree.tree import Tree


def grow_boat(task: Task) -> Grown:
    """Collective. Sample, scan, verify, and grow the rest.

    A resumed tree is not verified, so it is sampled and scanned only if a state is to be kept.
    """
    shard, comm, tree = task.shard, task.comm, task.start
    is_resumed = len(tree) > 1
    with comm.meter.phase("sample"):
        is_useful = task.options.keep_state or not is_resumed
        coarse = coarse_tree(draw_sample(task) if is_useful else shard.no_rows, task)
    with comm.meter.phase("scan"):
        scan = Scan(coarse, len(shard.schema.columns), shard.n_classes, shard.store)
        scan.add_shard(shard)
        state = gather_scan(scan, comm) if task.options.keep_state else None
    tree, choices = (tree, {}) if is_resumed else verify(scan, tree, task)
    del scan
    rest = rebuild(tree, task)
    return Grown(rest.tree, shard.schema, choices | (rest.choices or {}), state)


def verify(scan: Scan, root: Tree, task: Task) -> tuple[Tree, dict[str, Any]]:
    """Collective. Grow the part of the exact tree that the scan settles.

    Returns it, and the figures for the run report.
    """
    verifier = Verifier(scan, task)
    tree, _ = grow(verifier, task, root, task.limits.unfinished(root))
    return tree, {
        "coarse_nodes": len(scan.coarse.column),
        "verified_nodes": verifier.verified,
        "failed_nodes": verifier.failed,
        "rebuilt_rows": int(tree.rows[task.limits.unfinished(tree)].sum()),
    }


def rebuild(top: Tree, task: Task) -> Grown:
    """Collective. Grow what the scan left open."""
    return grow_rainforest(replace(task, partial_tree=top))


ALGORITHM = Algorithm(
    grow_boat,
    BINARY,
    counts_values=False,
    keeps_state=True,
)

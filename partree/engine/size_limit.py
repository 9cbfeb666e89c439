"""Refuse a tree or forest that would not fit in memory. Every node has a count for every class."""

from partree.comm.communicator import Communicator
from partree.data.limits import most_count_cells
from partree.data.schema import Target
from partree.errors import InputError
from partree.sizes import format_size
from partree.storage.budget import agree_on_budget

_BYTES_PER_COUNT = 24  # measured at the peak of pruning and saving, with a fifth to spare
_UNCHECKED_COUNTS = 2**24  # smaller trees are not worth a message between ranks
# Measured in a forest that has predicted: the bytes of a node, and its further bytes per class.
_FOREST_NODE_BYTES, _FOREST_CLASS_BYTES = 85, 24


def refuse_oversized_tree(nodes: int, target: Target, comm: Communicator) -> None:
    """Collective. Raise InputError if a tree of this many nodes would not fit in memory.

    --memory does not cover the tree, so the limit is what the hosts have free.
    """
    classes = len(target.classes)
    cells = most_count_cells(target, classes)
    if nodes * cells < _UNCHECKED_COUNTS:
        return
    free = agree_on_budget(None, comm)
    if nodes * cells * _BYTES_PER_COUNT <= free:
        return
    limit = f"which will not fit the {format_size(free)} that a rank has free"
    remedy = "the tree with --max-depth or --min-samples-leaf"
    if target.is_numeric:
        raise InputError(f"the tree has reached {nodes:,} nodes, {limit}. Limit {remedy}")
    raise InputError(
        f"the tree has reached {nodes:,} nodes, each with a count for the {classes:,} classes of "
        f"{target.name!r}, {limit}. If that column is a measurement, pass --task regression. "
        f"Otherwise limit {remedy}"
    )


def refuse_oversized_forest(
    nodes: int, grown: int, wanted: int, target: Target, comm: Communicator
) -> None:
    """Collective. Raise InputError if a forest of `wanted` trees would not fit in memory.

    Its size is projected from the `nodes` of the `grown` trees so far, so that it is refused early.
    """
    classes, all_nodes = max(len(target.classes), 1), nodes * wanted // grown
    needed = all_nodes * (_FOREST_NODE_BYTES + _FOREST_CLASS_BYTES * classes)
    needed += needed // comm.size  # one rank saves it, which takes as much again
    if needed < _UNCHECKED_COUNTS * _BYTES_PER_COUNT:
        return
    room = agree_on_budget(None, comm) + nodes * 8 * classes  # the counts so far are in memory
    if needed <= room:
        return
    size = f"{wanted:,} trees would have about {all_nodes:,} nodes"
    if not target.is_numeric:
        size += f", each with a count for the {classes:,} classes of {target.name!r}"
    raise InputError(
        f"{size}. They need {format_size(needed)}, and a rank has {format_size(room)} free. "
        "Lower --trees, or limit them with --max-depth or --min-samples-leaf"
    )

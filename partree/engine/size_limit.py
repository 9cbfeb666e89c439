"""Refuse a tree that would not fit in memory. Every node has a count for every class."""

from partree.comm.communicator import Communicator
from partree.data.limits import most_count_cells
from partree.data.schema import Target
from partree.errors import InputError
from partree.sizes import format_size
from partree.storage.budget import agree_on_budget

_BYTES_PER_COUNT = 24  # measured at the peak of pruning and saving, with a fifth to spare
_UNCHECKED_COUNTS = 2**24  # smaller trees are not worth a message between ranks


def refuse_oversized_tree(nodes: int, target: Target, comm: Communicator) -> None:
    """Collective. The tree is outside --memory, so the limit is what the hosts have free."""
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

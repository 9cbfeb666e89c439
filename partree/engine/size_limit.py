"""Refuse a tree that would not fit in memory. Every node has a count for every class."""

from partree.comm.communicator import Communicator
from partree.data.schema import Target
from partree.errors import InputError
from partree.sizes import format_size
from partree.storage.budget import agree_on_budget

_BYTES_PER_COUNT = 24  # measured at the peak of pruning and saving, with a fifth to spare
_UNCHECKED_COUNTS = 2**24  # smaller trees are not worth a message between ranks


def refuse_oversized_tree(nodes: int, target: Target, comm: Communicator) -> None:
    """Collective. The tree is outside --memory, so the limit is what the hosts have free."""
    classes = len(target.classes)
    if nodes * classes < _UNCHECKED_COUNTS:
        return
    free = agree_on_budget(None, comm)
    if nodes * classes * _BYTES_PER_COUNT > free:
        raise InputError(
            f"the tree has reached {nodes:,} nodes, each with a count for the {classes:,} classes "
            f"of {target.name!r}, which will not fit the {format_size(free)} that a rank has free. "
            "If that column is a measurement, cut it into a few ranges first. Otherwise limit the "
            "tree with --max-depth or --min-samples-leaf"
        )

"""How much memory each rank may use, and how much training in memory takes."""

import platform

import psutil

from partree.comm.communicator import Communicator
from partree.storage.cgroups import cgroup_room

_SHARE = 0.8  # the rest is for the tree, the readers and whatever else runs
_LEAST_BYTES = 2**25


def working_bytes(lists: int) -> int:
    """For each row: its entries, values and class-list records, and the room to sort one list."""
    return 20 * lists + 88


def agree_on_budget(given: int | None, comm: Communicator) -> int:
    """Collective. The job's budget is that of its poorest rank."""
    if given is not None:
        return given
    by_rank = comm.allgather_messages((platform.node(), available_bytes()), tuple[str, int])
    hosts = [host for host, _ in by_rank]
    ranks = {host: hosts.count(host) for host in set(hosts)}
    return max(min(int(_SHARE * free / ranks[host]) for host, free in by_rank), _LEAST_BYTES)


def available_bytes() -> int:
    return min([psutil.virtual_memory().available, *cgroup_room()])

"""How much memory each rank may use, and how much training in memory takes."""

import platform
import resource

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
    own = (platform.node(), available_bytes(), _address_room())
    by_rank = comm.allgather_messages(own, tuple[str, int, int])
    hosts = [host for host, *_ in by_rank]
    ranks = {host: hosts.count(host) for host in set(hosts)}
    least = min(min(free // ranks[host], room) for host, free, room in by_rank)
    return max(int(_SHARE * least), _LEAST_BYTES)


def available_bytes() -> int:
    return min([psutil.virtual_memory().available, *cgroup_room()])


def _address_room() -> int:
    """What `ulimit -v` leaves this process."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return 2**62 if limit == resource.RLIM_INFINITY else limit - psutil.Process().memory_info().vms

"""How much memory each rank may use, and how much training in memory takes."""

import platform
import resource
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil

from partree.comm.communicator import Communicator, Sizes
from partree.options import Options
from partree.storage.cgroups import cgroup_room

_SHARE = 0.8  # of the free memory. The rest is for the tree, the readers and whatever else runs
_LEAST_BYTES = 2**25


def working_bytes(lists: int) -> int:
    """Estimate the bytes that one row takes in an algorithm with this many attribute lists.

    That covers its entries, values and class-list records, and the room to sort one list.
    """
    return 20 * lists + 88


class MemoryNeeds(NamedTuple):
    """Estimates of the bytes that an algorithm takes on the rank that has the most rows.

    Both functions take `Shard.first_rows`, which says where each rank's rows start.
    """

    in_memory: Callable[[Sizes, int, Options], int]  # beside the rows. The int counts the columns
    on_disk: Callable[[Sizes], int] = lambda _: 0  # what stays in memory when the rows go to disk


def with_lists(
    replicated_bytes: int = 0, on_disk: Callable[[Sizes], int] = lambda _: 0
) -> MemoryNeeds:
    """Describe the needs of an algorithm that keeps attribute lists.

    On more than one rank, each also holds `replicated_bytes` for every row of the whole table.
    """

    def in_memory(first_rows: Sizes, columns: int, options: Options) -> int:
        total_rows, ranks = int(first_rows[-1]), len(first_rows) - 1
        rows, lists = int(np.diff(first_rows).max()), columns
        if options.layout == "columns":
            rows, lists = total_rows, -(-columns // ranks)
        return rows * working_bytes(lists) + replicated_bytes * total_rows * (ranks > 1)

    return MemoryNeeds(in_memory, on_disk)


WITH_LISTS = with_lists()


def agree_on_budget(given: int | None, comm: Communicator) -> int:
    """Collective. Return the bytes that each rank may use: `given`, if there is one.

    Otherwise the ranks of a host share its free memory, and all take the smallest rank's share.
    """
    if given is not None:
        return given
    own = (platform.node(), available_bytes(), _address_room())
    by_rank = comm.allgather_messages(own, tuple[str, int, int])
    hosts = [host for host, *_ in by_rank]
    ranks = {host: hosts.count(host) for host in set(hosts)}
    least = min(min(free // ranks[host], room) for host, free, room in by_rank)
    return max(int(_SHARE * least), _LEAST_BYTES)


def available_bytes() -> int:
    """Return the host's free memory, or what this process's cgroups leave it, if that is less."""
    return min([psutil.virtual_memory().available, *cgroup_room()])


def _address_room() -> int:
    """Return the bytes of address space that `ulimit -v` leaves this process."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return 2**62 if limit == resource.RLIM_INFINITY else limit - psutil.Process().memory_info().vms

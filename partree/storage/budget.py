"""How much memory each rank may use, and how much training in memory takes."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from partree.comm.communicator import Communicator

_SHARE = 0.8  # the rest is for the tree, the readers and whatever else runs
_LEAST_BYTES = 2**25
# By the controllers in /proc/self/cgroup: the mount, the limit, and the use that cannot be evicted.
_CGROUPS = {
    "": (".", "memory.max", "anon"),
    "memory": ("memory", "memory.limit_in_bytes", "total_rss"),
}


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


def cgroup_room(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """What is left under each limit that holds this process, as Slurm or a container sets one."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        for mount, limit, used in filter(None, map(_CGROUPS.get, controllers.split(","))):
            own = Path(path.lstrip("/"))
            for folder in (root / mount / each for each in (own, *own.parents)):
                with suppress(OSError, ValueError, KeyError):  # no such file, or a limit of "max"
                    lines = (folder / "memory.stat").read_text().splitlines()
                    counters = dict(map(str.split, lines))
                    yield int((folder / limit).read_text()) - int(counters[used])

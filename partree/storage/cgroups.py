"""The memory limits that Slurm, systemd or a container put on this process, as Linux cgroups."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _Version(NamedTuple):
    """Where one version of cgroups keeps its figures, and what it calls them."""

    mount: str
    limit_files: tuple[str, ...]
    counter_prefix: str  # of the counters in memory.stat that include the groups below
    anonymous: str  # the counter of memory that no file backs


# By the controller that /proc/self/cgroup names: none in version 2, and "memory" in version 1.
# memory.high counts as a limit, since a job that passes it is slowed almost to a stop.
_VERSIONS = {
    "": _Version(".", ("memory.max", "memory.high"), "", "anon"),
    "memory": _Version("memory", ("memory.limit_in_bytes",), "total_", "rss"),
}
_KERNEL_COUNTERS = ("kernel_stack", "pagetables", "slab_unreclaimable", "sock")


def cgroup_room(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Yield the bytes left under each limit of this process's group and the groups above it."""
    for line in _text_of(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for version in filter(None, map(_VERSIONS.get, controllers.split(","))):
            for group in (own, *own.parents):
                yield from _room_in(root / version.mount / group, version)


def _room_in(folder: Path, version: _Version) -> list[int]:
    """Return the bytes left under each limit of the group in this folder."""
    lines = map(str.split, _text_of(folder / "memory.stat").splitlines())
    counters = {name: int(value) for name, value in lines}
    written = (_text_of(folder / name).strip() for name in version.limit_files)
    limits = [int(limit) for limit in written if limit.isdecimal()]  # and not "max"
    if "hierarchical_memory_limit" in counters:  # covers the groups that a container cannot see
        limits.append(counters["hierarchical_memory_limit"])
    return [max(limit - _held_bytes(counters, version), 0) for limit in limits]


def _held_bytes(counters: dict[str, int], version: _Version) -> int:
    """Add up a group's memory, except the file cache, which the kernel gives up on demand."""

    def total(*names: str) -> int:
        return sum(counters.get(version.counter_prefix + name, 0) for name in names)

    # Shared memory and tmpfs are `shmem`. Older kernels show them only on the anonymous lists.
    by_kind = total(version.anonymous, "shmem")
    by_list = total("active_anon", "inactive_anon", "unevictable")
    return max(by_kind, by_list) + total(*_KERNEL_COUNTERS)


def _text_of(path: Path) -> str:
    """Read a file, or return "" if the system lacks it or hides it."""
    try:
        return path.read_text()
    except OSError:
        return ""

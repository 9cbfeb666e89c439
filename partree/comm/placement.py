"""Where ranks run: their hosts, their processors, and the cores that each may use."""

import functools
import os
import platform
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import msgspec


class Placement(msgspec.Struct, frozen=True, array_like=True):
    """Where one rank runs."""

    host: str
    machine: str  # containers have host names of their own, and share their machine's cores
    cores: frozenset[int]
    processor: str = ""


class Host(msgspec.Struct, frozen=True):
    """One host of a job, with the number of ranks that it has."""

    name: str
    ranks: int
    cores: int  # that those ranks may run on
    processor: str = ""


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))


def own_placement() -> Placement:
    return Placement(platform.node(), _machine(), frozenset(allowed_cores()), _processor())


def hosts_of(placements: list[Placement]) -> list[Host]:
    """Sum up the ranks by host, in the order of each host's first rank."""
    by_host = defaultdict(list)
    for placement in placements:
        by_host[placement.host].append(placement)
    return [
        Host(name, len(own), len(set().union(*(each.cores for each in own))), own[0].processor)
        for name, own in by_host.items()
    ]


def shares_of_cores(placements: list[Placement]) -> list[Fraction]:
    """Return each rank's cores, with a core divided evenly among the ranks that may run on it."""
    users = Counter((each.machine, core) for each in placements for core in each.cores)

    @functools.cache  # unbound ranks of one machine all have the same cores
    def share(machine: str, cores: frozenset[int]) -> Fraction:
        return sum((Fraction(1, users[machine, core]) for core in cores), Fraction())

    return [share(each.machine, each.cores) for each in placements]


def is_oversubscribed(placements: list[Placement]) -> bool:
    """Whether some ranks must take turns on a core."""
    return min(shares_of_cores(placements)) < 1


@functools.cache
def _machine() -> str:
    """Identify the running kernel, which all the containers of one machine share."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return platform.node()


@functools.cache
def _processor() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()

"""Measure the links within each host and between hosts.

The hosts form a ring, and each is measured against both of its neighbours, which tells a slow host
from its partner. Pairs with no host in common are measured together, so any ring takes at most
three rounds.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import zip_longest

import msgspec

from partree.comm.checks.link_probe import probe_bandwidth, probe_latency
from partree.comm.communicator import Communicator
from partree.comm.placement import hosts_of
from partree.comm.world import join_some_ranks

_SECONDS_FOR_LATENCY = 0.25
_SECONDS_WITHIN_HOSTS = 0.15  # for measuring bandwidth, as is the next
_SECONDS_BETWEEN_HOSTS = 1.6

_Sides = tuple[list[int], list[int]]  # ranks that are paired by their places in the two lists


class Speed(msgspec.Struct, frozen=True):
    """A link's speed, with the overhead of Python and the meter."""

    latency: float  # seconds for one small exchange
    bandwidth: float  # bytes a second, each way at once


class Links(msgspec.Struct, frozen=True):
    """Speeds by host. A host with one rank is not in `within`, and a lone host not in `between`."""

    within: dict[str, Speed]  # the bandwidth is each rank's, while all send
    between: dict[str, Speed]  # the bandwidth is that of the host's ranks together


def measure_links(world: Communicator) -> Links:
    """Collective, on all the ranks that the launcher started."""
    ranks_on = defaultdict(list)
    for rank, placement in enumerate(world.placements):
        ranks_on[placement.host].append(rank)
    return Links(_within_hosts(ranks_on, world), _between_hosts(ranks_on, world))


def _within_hosts(ranks_on: dict[str, list[int]], world: Communicator) -> dict[str, Speed]:
    """Collective. Measure each host by pairing some of its ranks with as many others."""
    by_machine = defaultdict(list)
    for host in hosts_of(world.placements):
        if host.ranks > 1:
            ranks = ranks_on[host.name]
            pairs = max(min(host.ranks, host.cores) // 2, 1)  # more would time the scheduler
            sides = ranks[:pairs], ranks[pairs : 2 * pairs]
            by_machine[world.placements[ranks[0]].machine].append((host.name, sides))
    speeds: dict[str, Speed] = {}
    for turn in zip_longest(*by_machine.values()):  # containers that share cores take turns
        halves = dict(filter(None, turn))
        measured = _measure_round(list(halves.values()), _SECONDS_WITHIN_HOSTS, world)
        speeds.update(zip(halves, measured, strict=True))
    return speeds


def _between_hosts(ranks_on: dict[str, list[int]], world: Communicator) -> dict[str, Speed]:
    """Collective. Measure each host against its neighbours in the ring, and keep its best."""
    to_neighbours = defaultdict(list)
    for neighbours in ring_rounds(list(ranks_on)):
        sides = [_equally_long(ranks_on[one], ranks_on[other]) for one, other in neighbours]
        speeds = _measure_round(sides, _SECONDS_BETWEEN_HOSTS, world)
        for names, (senders, _), speed in zip(neighbours, sides, speeds, strict=True):
            for name in names:
                to_neighbours[name].append(Speed(speed.latency, speed.bandwidth * len(senders)))
    return {name: _best(speeds) for name, speeds in to_neighbours.items()}


def ring_rounds(hosts: list[str]) -> list[list[tuple[str, str]]]:
    """List every pair of neighbours once, in rounds in which no host appears twice."""
    rounds = [list(zip(hosts[first::2], hosts[first + 1 :: 2], strict=False)) for first in (0, 1)]
    if len(hosts) > 2:
        if len(hosts) % 2:
            rounds.append([])
        rounds[-1].append((hosts[-1], hosts[0]))
    return [pairs for pairs in rounds if pairs]


def median_speed(speeds: Iterable[Speed]) -> Speed:
    latencies, bandwidths = zip(*((each.latency, each.bandwidth) for each in speeds), strict=True)
    return Speed(statistics.median(latencies), statistics.median(bandwidths))


def _best(speeds: list[Speed]) -> Speed:
    """Return the best latency and bandwidth of a host's pairs.

    A pair is as slow as its slower host, so the better pair says more about this one.
    """
    return Speed(min(each.latency for each in speeds), max(each.bandwidth for each in speeds))


def _equally_long(one: list[int], other: list[int]) -> _Sides:
    return one[: len(other)], other[: len(one)]


def _measure_round(groups: list[_Sides], seconds: float, world: Communicator) -> list[Speed]:
    """Collective. Measure all the groups at once, and return the speed of one pair in each.

    `seconds` is the time spent on the bandwidth.
    """
    first_pairs = [[one[0], other[0]] for one, other in groups]
    latencies = _probe_groups(probe_latency, first_pairs, _SECONDS_FOR_LATENCY, world)
    all_pairs = [one + other for one, other in groups]
    return list(map(Speed, latencies, _probe_groups(probe_bandwidth, all_pairs, seconds, world)))


def _probe_groups(
    probe: Callable[[Communicator, float], float],
    groups: list[list[int]],
    seconds: float,
    world: Communicator,
) -> list[float]:
    """Collective. Run `probe` in all the disjoint groups of ranks at once.

    Return what each group's first rank measured.
    """
    world.barrier()
    found = 0.0
    if own_group := next((ranks for ranks in groups if world.rank in ranks), None):
        with closing(join_some_ranks(own_group)) as group:
            found = probe(group, seconds)
    else:
        # Waiting in MPI would take a core from the ranks that measure, who may overrun a little.
        time.sleep(1.5 * seconds)
    by_rank = world.allgather_messages(found, float)
    return [by_rank[ranks[0]] for ranks in groups]

"""How and where a sweep was run, in a few lines however many ranks and hosts it had."""

import re
from collections import defaultdict
from collections.abc import Iterable

from partree.comm.placement import Host
from partree.export.captions import counted
from partree.lab.config import describe, varying_keys
from partree.lab.records import Record, Run
from partree.lab.report.findings import first_lines
from partree.lab.report.labels import listed
from partree.lab.simulation.results import Simulation

_MOST_LINES = 8
_LONGEST_COMMAND = 300  # letters; a command may list every host
_RANK_COUNT = re.compile(r"(?<= -n )\d+\b")


def facts(
    current: list[Record], runs: list[Run], simulations: list[Simulation]
) -> dict[str, list[str]]:
    """Return lines of text, by their heading. A heading has none if the records do not say."""
    varying = varying_keys([record.parameters for record in current])
    fixed = {k: v for k, v in current[0].parameters.items() if k not in varying}
    days = sorted(record.started[:10] for record in current)
    period = " to ".join(dict.fromkeys([days[0], days[-1]]))
    lines = {
        "Runs": [f"{len(runs)} of {len(current)} finished, {period}"],
        "Fixed": [describe(fixed)],
        "Launcher": _launchers(current),
        "Hosts": _hosts(runs),
        "Binding": _bindings(runs),
        "MPI": [_joined(run.mpi for run in runs if run.ranks > 1)],
        "Simulated": list(map(_platform, simulations)),
        "Versions": [_joined(f"{k} {v}" for each in current for k, v in each.versions.items())],
        "Trees": [_joined(f"{run.tree.hash[:12]} ({run.tree.nodes:,} nodes)" for run in runs)],
    }
    return {name: first_lines(list(filter(None, own)), _MOST_LINES) for name, own in lines.items()}


def _joined(items: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(items))


def _launchers(current: list[Record]) -> list[str]:
    """List the launchers' commands. Those that differ only in their -n share a line."""
    alike: dict[str, dict[str, int]] = defaultdict(dict)
    for record in current:
        provenance = record.provenance if isinstance(record, Run) else None
        if command := record.launcher or (provenance and provenance.launcher):
            alike[_RANK_COUNT.sub("N", command)][command] = record.parameters["ranks"]
    return [
        f"{_shortened(pattern)}, where N is {listed(sorted(ranks.values()), 12)}"
        if len(ranks) > 1
        else _shortened(*ranks)
        for pattern, ranks in alike.items()
    ]


def _shortened(command: str) -> str:
    half = _LONGEST_COMMAND // 2
    return command if len(command) <= _LONGEST_COMMAND else f"{command[:half]} … {command[-half:]}"


def _hosts(runs: list[Run]) -> list[str]:
    """List the hosts. Those with the same processor and number of cores share a line."""
    hosts: dict[tuple[str, str], Host] = {}
    for host in (host for run in runs for host in run.hosts):
        key = host.name, host.processor
        hosts[key] = max(host, hosts.get(key, host), key=lambda each: each.cores)
    alike = defaultdict(list)
    for host in hosts.values():
        kind = ", ".join(filter(None, [counted(host.cores, "core"), host.processor]))
        alike[kind].append(host.name)
    return [
        f"{names[0]} ({kind})"
        if len(names) == 1
        else f"{len(names):,} hosts ({kind}): {listed(names)}"
        for kind, names in alike.items()
    ]


def _bindings(runs: list[Run]) -> list[str]:
    """List the ways in which a host's ranks were bound to cores, starting with the largest runs."""
    rank_counts = defaultdict(set)
    for run in sorted(runs, key=lambda run: -run.ranks):
        by_host = defaultdict(list)
        for binding in run.provenance.binding if run.provenance else ():
            host, _, cores = binding.rpartition(":")
            by_host[host].append(cores)
        for own in by_host.values():
            rank_counts[_binding(own)].add(run.ranks)
    return [
        f"On {listed(sorted(ranks), 12)} {'rank' if ranks == {1} else 'ranks'}: {binding}"
        for binding, ranks in rank_counts.items()
    ]


def _binding(cores_by_rank: list[str]) -> str:
    if len(set(cores_by_rank)) == 1:
        return f"each rank of a host may run on cores [{_shortened(cores_by_rank[0])}]"
    sets = listed(f"[{_shortened(cores)}]" for cores in cores_by_rank)
    return f"a host's {len(cores_by_rank)} ranks are bound to cores {sets}"


def _platform(simulation: Simulation) -> str:
    line = (
        f"{simulation.platform} (SHA-256 {simulation.platform_sha256[:12]}), {simulation.simgrid}"
    )
    if simulation.ranks_per_host:
        line += f", {counted(simulation.ranks_per_host, 'rank')} on each host"
    return line

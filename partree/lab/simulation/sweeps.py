"""Replay every traced run of a sweep on one platform."""

import hashlib
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from partree.errors import InputError, warn
from partree.lab import records
from partree.lab.config import describe, varying_keys
from partree.lab.number_types import MOST_SECONDS
from partree.lab.records import Run
from partree.lab.simulation.actions import FLOPS_PER_SECOND, actions_of, computing_seconds
from partree.lab.simulation.platforms import Platform, SimulatedHost, read_platform
from partree.lab.simulation.results import (
    FORMAT_VERSION,
    Simulated,
    Simulation,
    save_simulation,
)
from partree.lab.simulation.simgrid import replay, simgrid_version
from partree.lab.traces import load_trace


def simulate_sweep(
    folder: Path, platform_file: Path, ranks_per_host: int | None, say: Callable[[str], None]
) -> None:
    """Replay the runs and save their times, which replace those of any platform of that name."""
    platform, version = read_platform(platform_file), simgrid_version()
    runs = _runs_to_replay(folder)
    placed = [_place(run, platform, ranks_per_host) for run in runs]  # a refusal comes at once
    in_the_name = ["algorithm", "ranks", *varying_keys([run.parameters for run in runs])]
    simulated = {}
    for place, (run, hosts) in enumerate(zip(runs, placed, strict=True), 1):
        assert run.trace
        name = describe({key: run.parameters[key] for key in in_the_name if key in run.parameters})
        try:
            times = simulated[run.trace] = _simulate(folder, run.trace, platform, hosts)
        except InputError as error:
            raise InputError(f"cannot replay the run with {name}: {error}") from None
        say(f"[{place}/{len(runs)}] {name}: {times.simulated_seconds:.3f} s, simulated")
    digest = hashlib.sha256(platform.content).hexdigest()
    simulation = Simulation(
        FORMAT_VERSION, platform.name, digest, version, ranks_per_host, simulated
    )
    save_simulation(folder, simulation)


def _runs_to_replay(folder: Path) -> list[Run]:
    current = records.latest(records.read_records(folder)).values()
    faults = [(run, _why_not(run)) for run in current if isinstance(run, Run)]
    reasons = Counter(fault for _, fault in faults if fault)
    runs = [run for run, fault in faults if not fault]
    if not faults:
        raise InputError(f"no run in {folder} has finished, so there is none to replay")
    if not runs:
        raise InputError(f"no run in {folder} can be replayed. " + " ".join(reasons))
    for reason, count in reasons.items():
        warn(f"{count} of the runs cannot be replayed. {reason}")
    return runs


def _why_not(run: Run) -> str | None:
    """Say why a run cannot be replayed, or return None if it can."""
    if run.trace is None:
        return "A run needs a trace: add trace = true to the config, and run the sweep again."
    if run.threads > 1:
        return "A trace has the CPU time of one thread, so a run must have no more."
    if run.io.on_disk:
        return "A trace has no time for a disk, so a run must fit in memory."
    return None


def _place(run: Run, platform: Platform, ranks_per_host: int | None) -> list[SimulatedHost]:
    """Return each rank's simulated host. A run that spanned hosts is replayed as it was placed."""
    is_placed = len(run.hosts) > 1 or "ranks_per_host" in run.parameters
    if is_placed and ranks_per_host is None and run.provenance:
        return platform.place_like([each.rpartition(":")[0] for each in run.provenance.binding])
    return platform.place(run.ranks, ranks_per_host)


def _simulate(folder: Path, name: str, platform: Platform, hosts: list[SimulatedHost]) -> Simulated:
    trace = load_trace(folder, name)
    if trace.other_data.ranks != len(hosts):
        raise InputError(f"its trace, {name}, has {trace.other_data.ranks:,} ranks")
    slowness = [FLOPS_PER_SECOND / host.flops for host in hosts]
    computing = (s * k for s, k in zip(computing_seconds(trace), slowness, strict=True))
    seconds = replay(actions_of(trace), platform, hosts)
    if seconds > MOST_SECONDS:
        raise InputError(f"it would take {seconds:.3g} s. Check the units in {platform.name}")
    return Simulated(seconds, statistics.mean(computing), len(set(hosts)), set(slowness) == {1})

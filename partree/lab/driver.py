"""Do the runs of a sweep that its results do not hold yet. This process never starts MPI.

A *run* is one repeat of one case (config.py). Each is a job of its own, whose ranks run trial.py.
"""

import datetime
import fcntl
import math
import os
import platform
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from partree.api.compiling import load_kernels
from partree.comm.checks.diagnosis import LIBRARIES, Link, measure_link
from partree.comm.environment import launched_as
from partree.comm.launching.jobs import run_job
from partree.comm.launching.launcher import find_launcher
from partree.comm.launching.placing import placing
from partree.comm.provenance import describe_launcher
from partree.comm.traces import Trace
from partree.errors import InputError, warn
from partree.lab import records, trial
from partree.lab.config import Case, Sweep, identity
from partree.lab.records import FORMAT_VERSION, RESULTS, Presentation, Record
from partree.lab.traces import FOLDER, activity_of, store_trace
from partree.version import VERSION

Say = Callable[[str], None]
_JOB_PREFIX = ".run-"


def pending_runs(sweep: Sweep, folder: Path, retry_failed: bool) -> list[tuple[Case, int]]:
    """Return the (case, repeat) of each run that is still to do.

    The order is every case once, then every case again, so that a slow spell hits them all alike.
    """
    earlier = records.read_records(folder) if (folder / RESULTS).exists() else []

    def is_done(record: Record) -> bool:
        if isinstance(record, records.Run):
            has_trace = record.trace is not None and (folder / FOLDER / record.trace).exists()
            return has_trace or not sweep.settings.trace
        return not retry_failed

    done = {key for key, record in records.latest(earlier).items() if is_done(record)}
    return [
        (case, repeat)
        for repeat in range(sweep.settings.repeats)
        for case in sweep.cases
        if (identity(case.parameters), repeat) not in done
    ]


def run_sweep(sweep: Sweep, folder: Path, retry_failed: bool, say: Say) -> None:
    if launched_as() is not None:
        raise InputError("a sweep launches its own ranks, so run it without mpirun or srun")
    launcher = sweep.launcher or find_launcher()
    if shutil.which(launcher[0]) is None:
        raise InputError(f"the launcher {launcher[0]!r} was not found")
    for case in sweep.cases:  # so that a launcher which cannot place ranks is refused at once
        placing(launcher, case.ranks, case.ranks_per_host)
    with _locked(folder, say) as lock:
        for stale in folder.glob(f"{_JOB_PREFIX}*"):
            shutil.rmtree(stale, ignore_errors=True)
        runs = pending_runs(sweep, folder, retry_failed)
        total = len(sweep.cases) * sweep.settings.repeats
        if not runs:
            return
        for options in dict.fromkeys(case.options for case, _ in runs):  # outside any time limit
            load_kernels(options, options.has_sums, lambda: say("compiling kernels"))
        presentation = _presentation(sweep, launcher)
        wall_seconds: dict[str, float] = {}
        for place, (case, repeat) in enumerate(runs, 1):
            record, report = _run(case, repeat, sweep, presentation, launcher, folder, lock)
            records.append(folder, record, report)
            wall_seconds[identity(case.parameters)] = record.wall_seconds
            usual = statistics.mean(wall_seconds.values())
            left = sum(
                wall_seconds.get(identity(each.parameters), usual) for each, _ in runs[place:]
            )
            outcome = record.error or f"{report['seconds']['fit']:.3f} s"
            say(
                f"[{total - len(runs) + place}/{total}, {datetime.timedelta(seconds=round(left))} "
                f"left] {sweep.name_of(case)}: {outcome}"
            )


@contextmanager
def _locked(folder: Path, say: Say) -> Iterator[int]:
    """Lock the folder's results, and yield the lock's file descriptor.

    Launchers inherit it, so a run that outlives a killed sweep cannot skew the next.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder / RESULTS, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        with suppress(OSError):  # some cluster file systems have no locks
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"waiting for another sweep's runs in {folder} to end")
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock
    finally:
        os.close(lock)


def _presentation(sweep: Sweep, launcher: list[str]) -> Presentation:
    """Collect what the report needs. A latency or bandwidth that the config lacks is measured."""
    settings = sweep.settings
    latency, bandwidth = settings.latency, settings.bandwidth
    if (latency is None or bandwidth is None) and any(case.ranks > 1 for case in sweep.cases):
        link = _widest_link(sweep.cases, launcher)
        latency = link.latency if latency is None else latency
        bandwidth = bandwidth or link.bandwidth
    return Presentation(settings.title, settings.baseline, latency, bandwidth)


def _widest_link(cases: list[Case], launcher: list[str]) -> Link:
    """Measure the link among the ranks of the case with most hosts and ranks.

    If that case cannot start, fall back on a smaller one, so that it stops no other.
    """
    ordered = sorted((case for case in cases if case.ranks > 1), key=_spread, reverse=True)
    widest, *narrower = dict.fromkeys((case.ranks, case.ranks_per_host) for case in ordered)

    def measure(ranks: int, ranks_per_host: int | None) -> Link:
        return measure_link(ranks, placing(launcher, ranks, ranks_per_host))

    with suppress(InputError):
        return measure(*widest)
    link, ranks = measure(2, None), 2  # if this fails too, no run would start
    for size in narrower:
        with suppress(InputError):
            link, ranks = measure(*size), size[0]
            break
    warn(
        f"the link could not be measured on the {widest[0]:,} ranks of the largest run, so the "
        f"projection uses that of {ranks:,} ranks on {link.hosts:,} of the hosts"
    )
    return link


def _spread(case: Case) -> tuple[int, int]:
    """Return the number of hosts that a case is known to span, and its ranks."""
    return math.ceil(case.ranks / (case.ranks_per_host or case.ranks)), case.ranks


def _run(
    case: Case,
    repeat: int,
    sweep: Sweep,
    presentation: Presentation,
    launcher: list[str],
    folder: Path,
    lock: int,
) -> tuple[Record, dict[str, Any]]:
    """Launch one run. Return its record and its run report, which is empty if it did not finish."""
    settings = sweep.settings
    started = time.perf_counter()
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    versions = {"partree": VERSION, "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in LIBRARIES}
    record = Record(FORMAT_VERSION, "ok", case.parameters, repeat, now, 0, presentation, versions)
    launcher = placing(launcher, case.ranks, case.ranks_per_host)
    record.launcher = describe_launcher([*launcher, "-n", str(case.ranks)])
    size = case.ranks, case.ranks_per_host, case.rows
    request = trial.Trial(
        case.options, *size, case.paths, case.recipe, settings.warm_up, settings.trace
    )
    report = {}
    # Inside the results' folder, which every host of a cluster can see.
    with tempfile.TemporaryDirectory(prefix=_JOB_PREFIX, dir=folder) as name:
        try:
            outcome = run_job(
                trial.__name__,
                request,
                Path(name),
                case.ranks,
                launcher,
                settings.timeout,
                case.options.wanted_threads,
                pass_fds=[lock],
            )
            report = outcome.result
            report["provenance"]["launcher"] = record.launcher  # which rank 0 may not see
            for trace in msgspec.convert(report.pop("traces"), list[Trace], str_keys=True):
                report["trace"] = store_trace(folder, case.options.algorithm, trace)
                report["activity"] = activity_of(trace)
            if repeat == 0 and case is sweep.cases[0]:
                for message in dict.fromkeys(outcome.warnings):
                    warn(message)
        except subprocess.TimeoutExpired:
            record.status, record.error = "timeout", f"stopped after {settings.timeout:g} s"
        except (InputError, RuntimeError) as error:
            record.status, record.error = "failed", str(error).strip()
    record.wall_seconds = time.perf_counter() - started
    return record, report

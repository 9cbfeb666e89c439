"""The traces of a sweep's runs, and what the lab reads from them."""

import gzip
import hashlib
import zlib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from partree.comm.traces import FORMAT_VERSION, Event, Trace, write_trace
from partree.errors import InputError
from partree.lab.number_types import Seconds

FOLDER = "traces"
TraceName = Annotated[str, Meta(pattern=r"^[a-z0-9-]+\.json\.gz\Z")]


class Activity(msgspec.Struct, frozen=True):
    """The seconds of one rank's fit."""

    computing: Seconds
    waiting: Seconds  # in calls, until the last rank made the same call
    transfer: Seconds  # the rest of the calls


def store_trace(folder: Path, algorithm: str, trace: Trace) -> str:
    """Save a trace, and return its name. That has a digest, so a run done again gets another."""
    digest = hashlib.sha256(msgspec.json.encode(trace)).hexdigest()[:12]
    name = f"{algorithm}-{trace.other_data.ranks}-ranks-{digest}.json.gz"
    (folder / FOLDER).mkdir(exist_ok=True)
    write_trace(folder / FOLDER / name, trace)
    return name


def load_trace(folder: Path, name: str) -> Trace:
    path = folder / FOLDER / name
    try:
        trace = msgspec.json.decode(gzip.decompress(path.read_bytes()), type=Trace)
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a trace, or is damaged: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path} is gone. Run the sweep again, which traces it anew") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if trace.other_data.format_version > FORMAT_VERSION:
        raise InputError(f"{path} is from a newer partree")
    # The bound keeps an absurd number of ranks from filling the memory.
    ranks = range(min(trace.other_data.ranks, len(trace.trace_events) + 1))
    if {event.pid for event in trace.trace_events} != set(ranks):
        raise InputError(f"{path} is damaged: it does not have the events of each rank")
    return trace


def slices_of_fit(trace: Trace) -> list[list[Event]]:
    """Return each rank's computing and calls, in order, from loaded rows to the pruned tree."""
    by_rank: list[list[Event]] = [[] for _ in range(trace.other_data.ranks)]
    for event in trace.trace_events:
        if event.args.stage == "fit":
            by_rank[event.pid].append(event)
    return by_rank


def activity_of(trace: Trace) -> list[Activity]:
    activities = []
    for slices in slices_of_fit(trace):
        total = sum(each.dur or 0 for each in slices)
        in_calls = sum(each.dur or 0 for each in slices if each.cat == "call")
        waiting = sum(each.args.waiting or 0 for each in slices)
        microseconds = total - in_calls, waiting, in_calls - waiting
        activities.append(Activity(*(each / 1e6 for each in microseconds)))
    return activities

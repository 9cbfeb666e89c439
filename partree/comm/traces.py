"""Every rank's computing and calls, in Chrome's trace-event format.

docs/communication.md describes the events.
"""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from partree.comm.communicator import Communicator
from partree.comm.recording import Call, Recording, Span
from partree.outputs import write_bytes

FORMAT_VERSION = 1
Amount = Annotated[int, Meta(ge=0, le=2**62)]


class Details(msgspec.Struct, omit_defaults=True):
    name: str | None = None  # of a rank, in the events that label its track
    sort_index: int | None = None
    stage: str | None = None
    phase: str | None = None
    level: int | None = None
    peer: int | Literal["all", "several", "none"] | None = None
    bytes: Amount | None = None
    bytes_received: Amount | None = None
    waiting: Amount | None = None  # microseconds until the last rank made the same call
    buffer_bytes: Amount = 0
    root: Amount | None = None
    sends_lengths: bool = False
    bytes_to: dict[int, Amount] = {}


class Event(msgspec.Struct, omit_defaults=True):
    """Times are whole microseconds. `tts` and `tdur` are on the thread's CPU clock."""

    name: str
    ph: Literal["X", "M"]
    pid: Amount  # the rank
    tid: Amount
    args: Details
    cat: Literal["stage", "compute", "call"] | None = None
    ts: Amount | None = None
    dur: Amount | None = None
    tts: Amount | None = None
    tdur: Amount | None = None


class About(msgspec.Struct):
    format_version: int
    ranks: int


class Trace(msgspec.Struct, rename="camel"):
    other_data: About
    trace_events: list[Event]


@contextmanager
def tracing(comm: Communicator, is_wanted: bool) -> Iterator[list[Trace]]:
    """Collective. Record the block, if rank 0 wants that. Its list then gets the one trace."""
    traces: list[Trace] = []
    if not comm.allreduce(np.array([int(is_wanted and comm.rank == 0)]), "max")[0]:
        yield traces
        return
    # Hosts' clocks differ, so each host counts from the end of that call, which all leave together.
    recording = Recording.starting_now(comm.placements[comm.rank].host)
    comm.meter.recording = recording
    try:
        yield traces
    finally:
        comm.new_meter().recording = None
    if recordings := comm.gather_messages(recording, Recording):
        traces.append(_trace_of(recordings))


def write_trace(path: Path, trace: Trace) -> None:
    content = msgspec.json.encode(trace)
    write_bytes(path, gzip.compress(content, 3, mtime=0) if path.suffix == ".gz" else content)


def _trace_of(recordings: list[Recording]) -> Trace:
    zeros: dict[str, int] = {}
    for each in recordings:
        zeros[each.host] = min(each.start, zeros.get(each.host, each.start))
    by_rank = [_slices(each, rank, zeros[each.host]) for rank, each in enumerate(recordings)]
    _mark_waiting(by_rank)
    events = []
    for rank, (recording, slices) in enumerate(zip(recordings, by_rank, strict=True)):
        label = Details(name=f"rank {rank} on {recording.host}")
        events.append(Event("process_name", "M", rank, rank, label))
        events.append(Event("thread_name", "M", rank, rank, Details(name=f"rank {rank}")))
        events.append(Event("process_sort_index", "M", rank, rank, Details(sort_index=rank)))
        events += _under_stages(slices)
    return Trace(About(FORMAT_VERSION, len(recordings)), events)


def _slices(recording: Recording, rank: int, zero: int) -> list[Event]:
    """Ends are rounded, not lengths, so that slices neither overlap nor drift."""
    slices, start, cpu_start = [], (recording.start - zero) // 1000, 0
    for span in recording.spans:
        end, cpu_end = (span.end - zero) // 1000, (span.cpu_end - recording.cpu_start) // 1000
        times = start, end - start, cpu_start, cpu_end - cpu_start
        if span.call:
            details = _call_details(span, span.call, rank)
            slices.append(Event(span.call.operation, "X", rank, rank, details, "call", *times))
        else:
            details = Details(stage=span.stage, phase=span.phase, level=span.level)
            slices.append(Event(span.phase, "X", rank, rank, details, "compute", *times))
        start, cpu_start = end, cpu_end
    return slices


def _call_details(span: Span, call: Call, rank: int) -> Details:
    details = Details(
        stage=span.stage,
        phase=span.phase,
        level=span.level,
        peer="all",
        bytes=call.bytes_sent,
        bytes_received=call.bytes_received,
        bytes_to=call.bytes_to,
        **call.arguments._asdict(),
    )
    if details.root not in (None, rank):
        details.peer = details.root
    elif call.operation in ("send", "alltoall", "scan"):
        peers = list(call.bytes_to)
        details.peer = "several" if peers[1:] else peers[0] if peers else "none"
    return details


def _mark_waiting(by_rank: list[list[Event]]) -> None:
    """Every call is collective, so the ranks' n-th calls are one and the same."""
    calls = ([each for each in slices if each.cat == "call"] for slices in by_rank)
    for same_call in zip(*calls, strict=True):
        last_start = max(each.ts or 0 for each in same_call)
        for each in same_call:
            each.args.waiting = min(last_start - (each.ts or 0), each.dur or 0)


def _under_stages(slices: list[Event]) -> Iterator[Event]:
    """Each stage gets a slice of its own, which a viewer draws above those that it holds."""
    for stage, group in groupby(slices, lambda each: each.args.stage or ""):
        first, *_ = held = list(group)
        length = sum(each.dur or 0 for each in held)
        yield Event(stage, "X", first.pid, first.tid, Details(), "stage", first.ts, length)
        yield from held

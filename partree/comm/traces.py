"""A *trace*: every rank's computing and calls, in Chrome's trace-event format.

Each span of a rank's `Recording` becomes a *slice*, which is Chrome's word for an event with a
duration. docs/communication.md describes the events.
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
from partree.comm.recording import BY_PEER, Call, Recording, Span
from partree.outputs import write_bytes

FORMAT_VERSION = 1
NonNegative = Annotated[int, Meta(ge=0, le=2**62)]


class Details(msgspec.Struct, omit_defaults=True):
    """The `args` of an event. Each kind of event fills only some of them."""

    name: str | None = None  # of a rank, in the events that label its track
    sort_index: int | None = None
    stage: str | None = None
    phase: str | None = None
    level: int | None = None
    peer: int | Literal["all", "several", "none"] | None = None
    bytes: NonNegative | None = None
    bytes_received: NonNegative | None = None
    waiting: NonNegative | None = None  # microseconds until the last rank made the same call
    buffer_bytes: NonNegative = 0
    root: NonNegative | None = None
    sends_lengths: bool = False
    bytes_to: dict[int, NonNegative] = {}


class Event(msgspec.Struct, omit_defaults=True):
    """One event, under Chrome's field names. Times are whole microseconds.

    `ts` and `dur` are its start and length, and `tts` and `tdur` the same on the thread's CPU
    clock.
    """

    name: str
    ph: Literal["X", "M"]  # a slice, or metadata
    pid: NonNegative  # the rank
    tid: NonNegative
    args: Details
    cat: Literal["stage", "compute", "call"] | None = None
    ts: NonNegative | None = None
    dur: NonNegative | None = None
    tts: NonNegative | None = None
    tdur: NonNegative | None = None


class About(msgspec.Struct):
    format_version: int
    ranks: int


class Trace(msgspec.Struct, rename="camel"):
    other_data: About
    trace_events: list[Event]


@contextmanager
def tracing(comm: Communicator, is_wanted: bool) -> Iterator[list[Trace]]:
    """Collective. Trace the block, if rank 0 wants that.

    Yields an empty list. On rank 0, the trace is appended to it when the block ends.
    """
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
    """Join the ranks' recordings. Time zero on each host is the earliest start there."""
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
    """Make a slice of each span.

    Ends are rounded, not lengths, so slices cannot overlap or drift.
    """
    slices = []
    start, cpu_start = (recording.start - zero) // 1000, 0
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
    elif call.operation in BY_PEER:
        if len(call.bytes_to) == 1:
            (details.peer,) = call.bytes_to
        else:
            details.peer = "several" if call.bytes_to else "none"
    return details


def _mark_waiting(by_rank: list[list[Event]]) -> None:
    """Set each call's `waiting`.

    Every call is collective, so all ranks' n-th calls are the same.
    """
    calls = ([each for each in slices if each.cat == "call"] for slices in by_rank)
    for same_call in zip(*calls, strict=True):
        last_start = max(each.ts or 0 for each in same_call)
        for each in same_call:
            each.args.waiting = min(last_start - (each.ts or 0), each.dur or 0)


def _under_stages(slices: list[Event]) -> Iterator[Event]:
    """Yield the slices, with one more that spans each stage. A viewer draws it above them."""
    for stage, group in groupby(slices, lambda each: each.args.stage or ""):
        first, *_ = held = list(group)
        length = sum(each.dur or 0 for each in held)
        yield Event(stage, "X", first.pid, first.tid, Details(), "stage", first.ts, length)
        yield from held

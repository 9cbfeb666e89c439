"""The raw material of a trace: one rank's run as *spans*, each of computing or of one call."""

import time
from typing import NamedTuple

import msgspec

LENGTH_BYTES = 8  # go ahead of a part whose receiver cannot know its length
# The operations in which peers get different parts. In the others, a trace need not list them.
BY_PEER = ("send", "alltoall", "scan")


class Arguments(NamedTuple):
    """What a call was given. A replay needs it, to make the same call."""

    buffer_bytes: int = 0  # this rank's own part
    root: int | None = None
    sends_lengths: bool = False  # whether each part's length goes ahead of the parts


class Call(msgspec.Struct, array_like=True):
    operation: str
    bytes_sent: int
    bytes_received: int
    arguments: Arguments
    bytes_to: dict[int, int]  # by receiving rank, where each gets a part of its own


class Span(msgspec.Struct, array_like=True):
    """A period of one rank's run. It starts where the one before ended."""

    stage: str
    phase: str
    level: int | None
    end: int  # nanoseconds on this host's clock
    cpu_end: int  # nanoseconds that this thread has computed for
    call: Call | None  # None while computing


class Recording(msgspec.Struct):
    """One rank's spans, and its two clocks when the first began."""

    host: str
    start: int
    cpu_start: int
    spans: list[Span]

    @classmethod
    def starting_now(cls, host: str) -> "Recording":
        return cls(host, time.perf_counter_ns(), time.thread_time_ns(), [])

    def end_span(self, stage: str, phase: str, level: int | None, call: Call | None) -> None:
        clocks = time.perf_counter_ns(), time.thread_time_ns()
        self.spans.append(Span(stage, phase, level, *clocks, call))

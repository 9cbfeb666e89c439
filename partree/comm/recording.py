"""One rank's run as a sequence of spans, each either computing or one call."""

import time
from typing import NamedTuple

import msgspec


class Arguments(NamedTuple):
    """What a call was given. A replay needs it, to make the same call."""

    buffer_bytes: int = 0  # this rank's own part
    root: int | None = None
    sends_lengths: bool = False  # 8 bytes for each part go ahead of the parts


class Call(msgspec.Struct, array_like=True):
    operation: str
    bytes_sent: int
    bytes_received: int
    arguments: Arguments
    bytes_to: dict[int, int]  # by receiving rank, where each gets a part of its own


class Span(msgspec.Struct, array_like=True):
    """It starts where the one before ended."""

    stage: str
    phase: str
    level: int | None
    end: int  # nanoseconds on this host's clock
    cpu_end: int  # nanoseconds that this thread has computed for
    call: Call | None


class Recording(msgspec.Struct):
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

"""One rank's account of its time and its traffic.

Both are booked to a *phase*, such as "find" or "apply", and to a level of the tree, if the phase
has one. docs/communication.md lists the phases.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree import clock
from partree.comm.recording import BY_PEER, Arguments, Call, Recording


class Traffic(msgspec.Struct, array_like=True):
    """The calls of one operation, in one phase of one level."""

    phase: str
    level: int | None
    operation: str
    calls: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    seconds: float = 0.0  # includes waiting for slower ranks


class Reading(msgspec.Struct):
    """All that a meter has booked so far."""

    traffic: list[Traffic]
    seconds: list[tuple[str, int | None, float]]  # by phase and level, with the time in calls
    sent_to: list[int]  # bytes by receiving rank


class Meter:
    """The running account. `stage` names this part of the run in a trace, such as "fit"."""

    def __init__(self, ranks: int, stage: str = "other") -> None:
        self.recording: Recording | None = None  # while the run is traced
        self._stage = stage
        self._traffic: dict[tuple[str, int | None, str], Traffic] = {}
        self._seconds: dict[tuple[str, int | None], float] = defaultdict(float)
        self._sent_to = np.zeros(ranks, np.int64)
        self._current: tuple[str, int | None] | None = None
        self._since = 0.0
        self._is_sealed = False

    @contextmanager
    def phase(self, name: str, level: int | None = None, is_sealed: bool = False) -> Iterator[None]:
        """Book the block's time and traffic to a phase. The level defaults to the outer phase's.

        A phase inside the block takes over while it lasts, but is ignored if this one `is_sealed`.
        """
        if self._is_sealed:
            yield
            return
        outer = self._current
        self._is_sealed = is_sealed
        self._switch((name, self.level if level is None else level))
        try:
            yield
        finally:
            self._is_sealed = False
            self._switch(outer)

    def record(
        self,
        operation: str,
        sent_to: NDArray[np.int64],
        received: int,
        seconds: float,
        arguments: Arguments,
    ) -> None:
        """Book one call. `sent_to` has the bytes for each rank, and zero for this one."""
        key = (*self.current, operation)
        sent = int(sent_to.sum())
        traffic = self._traffic.setdefault(key, Traffic(*key))
        traffic.calls += 1
        traffic.bytes_sent += sent
        traffic.bytes_received += received
        traffic.seconds += seconds
        self._sent_to += sent_to
        if self.recording is not None:
            listed = enumerate(sent_to.tolist()) if operation in BY_PEER else ()
            bytes_to = {peer: size for peer, size in listed if size}
            self.end_span(Call(operation, sent, received, arguments, bytes_to))

    def end_span(self, call: Call | None = None) -> None:
        """In a traced run, record the time since the last span: as this call, or as computing."""
        if self.recording is not None:
            self.recording.end_span(self._stage, *self.current, call)

    @property
    def current(self) -> tuple[str, int | None]:
        """The phase and the level that are being booked to."""
        return self._current or ("other", None)

    @property
    def level(self) -> int | None:
        return self.current[1]

    def read(self) -> Reading:
        seconds = [(*key, spent) for key, spent in self._seconds.items()]
        return Reading(list(self._traffic.values()), seconds, self._sent_to.tolist())

    def _switch(self, phase: tuple[str, int | None] | None) -> None:
        """Book the time since the last switch to the current phase, and enter this one."""
        self.end_span()
        now = clock.now()
        if self._current:
            self._seconds[self._current] += now - self._since
        self._current, self._since = phase, now

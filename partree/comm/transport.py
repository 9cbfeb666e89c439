"""What a `Communicator` needs from the layer that moves its bytes.

A `Transport` joins rank 0 to every other rank. There are two kinds:
- A `Mesh` also joins those ranks to each other. `LoneProcess` and `MpiMesh` are meshes.
- A `Star`, in star.py, joins a coordinator to its sites and no more.

A method that shares its name with one of `Communicator` is described there. Each call that sends
must begin with `_start_call`, and book its bytes with `_book`.
"""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from partree.comm.meter import Meter
from partree.comm.placement import Placement, own_placement
from partree.comm.recording import Arguments

Array = TypeVar("Array", bound=NDArray[Any])
Sizes = NDArray[np.int64]
Reduction = Literal["sum", "min", "max"]
SpellOut = Callable[[NDArray[Any]], Any]  # from a message to what an audit shows of it


class OpenCall(NamedTuple):
    """The call that a rank is in, for the watchdog to see."""

    operation: str
    started: float


class Transport(ABC):
    def __init__(self, rank: int, size: int, library: str, site: str | None = None) -> None:
        self.rank = rank
        self.size = size
        self.library = library
        self.site = site
        self.meter = Meter(size)
        self.open_call: OpenCall | None = None
        self._ranks = np.arange(size)
        self._others = self._ranks != rank

    @property
    def placements(self) -> list[Placement]:
        """Where each rank runs. Sites do not tell, so a star has only this rank's placement."""
        return [own_placement()]

    @abstractmethod
    def broadcast(self, items: Array, root: int) -> Array: ...

    @abstractmethod
    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]: ...

    @abstractmethod
    def shareable(self, complaint: str) -> str: ...

    @abstractmethod
    def sending(self, topic: str, spell_out: SpellOut) -> AbstractContextManager[None]: ...

    @abstractmethod
    def abort(self, message: str, status: int) -> None:
        """Print the message, and end every rank with this exit status."""

    @abstractmethod
    def close(self) -> None: ...

    def _start_call(self, operation: str) -> None:
        self.meter.end_span()
        self.open_call = OpenCall(operation, time.perf_counter())

    def _book(self, sent_to: Any, received_from: Any, arguments: Arguments) -> None:
        """End the open call, and book its bytes. What a rank sends to itself does not count.

        `sent_to` and `received_from` are each an array by rank, or one number for every rank.
        """
        assert self.open_call is not None
        operation, started = self.open_call
        self.open_call = None
        received = int((received_from * self._others).sum())
        seconds = time.perf_counter() - started
        self.meter.record(operation, sent_to * self._others, received, seconds, arguments)

    def _at_rank(self, rank: int, length: int) -> Sizes:
        """Return an array by rank that has `length` at this rank, if it exists, and else zeros."""
        return np.where(self._ranks == rank, length, 0)


class Mesh(Transport):
    """A transport between any two ranks. They trust each other, so they keep no audit."""

    @abstractmethod
    def allreduce(self, local: Array, reduction: Reduction) -> Array: ...

    @abstractmethod
    def exscan(self, local: Array, reduction: Reduction) -> Array: ...

    @abstractmethod
    def allgather(self, part: Array) -> tuple[Array, Sizes]: ...

    @abstractmethod
    def exchange(
        self, operation: str, parts: Array, sizes: Sizes, incoming: Sizes | None
    ) -> tuple[Array, Sizes]:
        """Do an all-to-all. `operation` is "alltoall", or "send" for point-to-point messages."""

    @abstractmethod
    def barrier(self) -> None: ...

    @abstractmethod
    def limit_waiting(self, seconds: float | None) -> None: ...

    def shareable(self, complaint: str) -> str:
        return complaint

    def sending(self, topic: str, spell_out: SpellOut) -> AbstractContextManager[None]:
        return nullcontext()


class LoneProcess(Mesh):
    """One rank, which needs no MPI. It sends nothing, so it books nothing."""

    def __init__(self) -> None:
        super().__init__(0, 1, "none")

    def broadcast(self, items: Array, root: int) -> Array:
        return items

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        return self.allgather(part)

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        return local

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        return local[:0]  # type: ignore[return-value]

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        return part, np.array([len(part)])

    def exchange(
        self, operation: str, parts: Array, sizes: Sizes, incoming: Sizes | None
    ) -> tuple[Array, Sizes]:
        return parts, sizes

    def barrier(self) -> None:
        pass

    def limit_waiting(self, seconds: float | None) -> None:
        pass

    def abort(self, message: str, status: int) -> None:
        sys.stderr.write(f"partree: {message}\n")
        sys.exit(status)

    def close(self) -> None:
        pass

"""The communicator of a coordinator and its sites. Importing this module starts MPI.

Rank 0 is the coordinator. A site talks to it alone, and sends through `gather` alone, so the audit
that is written there is complete.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NoReturn, cast

import msgspec
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from partree.comm.communicator import Array, Sizes
from partree.comm.mpi import MpiCommunicator, as_bytes, room_like
from partree.comm.supervision import withhold

Pending = dict[int, list[MPI.Request]]  # by the rank at the other end

_BUSY_WAIT_SECONDS = 0.05


class StarCommunicator(MpiCommunicator):
    def __init__(self, names: list[str], timeout: float, audit: BinaryIO | None) -> None:
        super().__init__(MPI.COMM_WORLD)
        self.site = names[self.rank]
        self._names = names
        self._peers = [0] if self.rank else list(range(1, self.size))
        # A site also waits while the coordinator waits for the others, who should be named first.
        self._patience = 2 * timeout + 10 if self.rank else timeout
        self._audit = audit
        self._topic: tuple[str, Callable[[NDArray[Any]], Any]] | None = None

    def gather(self, part: Array, root: int = 0) -> tuple[Array, Sizes]:
        self._start_call()
        if self.rank:
            self._write_audit(part)
            self._book("gather", self._send(part) * (self._ranks == 0), 0)
            return cast(Array, part[:0]), np.zeros(self.size, np.int64)
        parts = [part, *self._receive(part)]
        self._book("gather", 0, np.array([8 + each.nbytes for each in parts]))
        return cast(Array, np.concatenate(parts)), np.array(list(map(len, parts)))

    def broadcast(self, items: Array, root: int = 0) -> Array:
        self._start_call()
        if self.rank == 0:
            self._book("broadcast", self._send(items), 0)
            return items
        (received,) = self._receive(items)
        self._book("broadcast", 0, (8 + received.nbytes) * (self._ranks == 0))
        return received

    def _unavailable(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError("sites talk only to the coordinator")

    allreduce = exscan = allgather = alltoall = send_batches = barrier = _unavailable

    def shareable(self, complaint: str) -> str:
        return withhold(self._names[self.rank], complaint) if self.rank else complaint

    @contextmanager
    def sending(self, topic: str, spell_out: Callable[[NDArray[Any]], Any]) -> Iterator[None]:
        self._topic = (topic, spell_out)
        yield
        self._topic = None

    def _write_audit(self, part: NDArray[Any]) -> None:
        if self._topic is None:
            raise RuntimeError("a site may send only what its audit can describe")
        if self._audit:
            topic, spell_out = self._topic
            entry = {"level": self.meter.level, "kind": topic, "bytes": 8 + part.nbytes}
            self._audit.write(msgspec.json.encode(entry | {"content": spell_out(part)}) + b"\n")
            self._audit.flush()

    def _send(self, items: NDArray[Any]) -> int:
        pieces = [np.array([len(items)], np.int64), *self._pieces(as_bytes(items))]
        self._await(
            {peer: [self._comm.Isend(each, peer) for each in pieces] for peer in self._peers}
        )
        return 8 + items.nbytes

    def _receive(self, like: Array) -> list[Array]:
        sizes = {peer: np.empty(1, np.int64) for peer in self._peers}
        self._await({peer: [self._comm.Irecv(size, peer)] for peer, size in sizes.items()})
        parts = {peer: room_like(like, size[0]) for peer, size in sizes.items()}
        self._await(
            {
                peer: [self._comm.Irecv(piece, peer) for piece in self._pieces(as_bytes(part))]
                for peer, part in parts.items()
            }
        )
        return list(parts.values())

    def _await(self, pending: Pending) -> None:
        started = time.monotonic()
        while pending := {p: each for p, each in pending.items() if not MPI.Request.Testall(each)}:
            waited = time.monotonic() - started
            if waited > self._patience:
                silent = " and ".join(self._names[peer] for peer in pending)
                self._abort(f"error: nothing from {silent} in {self._patience:g} s: see --timeout")
            elif waited > _BUSY_WAIT_SECONDS:  # a site may read for minutes
                time.sleep(0.0002)
            else:
                os.sched_yield()

"""The transport of a coordinator and its sites over MPI. Importing this module starts MPI."""

import os
import time
from typing import Any, BinaryIO

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from partree.comm.mpi import MpiTransport, as_bytes, room_like
from partree.comm.recording import LENGTH_BYTES
from partree.comm.star import Star
from partree.comm.transport import Array
from partree.errors import without_passwords

Pending = dict[int, list[MPI.Request]]  # by the rank at the other end

_BUSY_WAIT_SECONDS = 0.05


class MpiStar(MpiTransport, Star):
    """A `Star` that ends the job if a peer is silent for too long. `names` is by rank."""

    def __init__(self, names: list[str], timeout: float, audit: BinaryIO | None) -> None:
        super().__init__(MPI.COMM_WORLD, site=names[MPI.COMM_WORLD.rank])
        self._names = names
        self._peers = [0] if self.rank else list(range(1, self.size))
        # A site waits longer. If another site is late, the coordinator gives up first and names it.
        self._timeout = 2 * timeout + 10 if self.rank else timeout
        self._audit = audit

    def _send(self, items: NDArray[Any]) -> int:
        pieces = [np.array([len(items)], np.int64), *self._pieces(as_bytes(items))]
        self._await(
            {peer: [self._comm.Isend(each, peer) for each in pieces] for peer in self._peers}
        )
        return LENGTH_BYTES + items.nbytes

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
        """Wait for all the requests, or abort the job and name the peers that are late."""
        started = time.monotonic()
        while pending := {p: each for p, each in pending.items() if not MPI.Request.Testall(each)}:
            waited = time.monotonic() - started
            if waited > self._timeout:
                silent = " and ".join(self._names[peer] for peer in pending)
                message = f"error: nothing from {silent} in {self._timeout:g} s: see --timeout"
                self.abort(without_passwords(message), 1)
            elif waited > _BUSY_WAIT_SECONDS:  # a site may read for minutes
                time.sleep(0.0002)
            else:
                os.sched_yield()

"""The transport over MPI. Importing this module starts MPI.

The meter books the payload that must cross between ranks, as docs/communication.md defines it.
"""

import math
import os
import sys
import time
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from partree.comm.communicator import even_blocks
from partree.comm.transport import Array, Mesh, Reduction, Sizes, Transport

MAX_MESSAGE_BYTES = 2**31 - 1  # counts and displacements are C ints before MPI 4
_REDUCTIONS = {"sum": MPI.SUM, "min": MPI.MIN, "max": MPI.MAX}


class MpiTransport(Transport):
    """What the mesh and the sites' star have in common over MPI."""

    def __init__(
        self,
        comm: MPI.Intracomm,
        max_message_bytes: int = MAX_MESSAGE_BYTES,
        site: str | None = None,
    ) -> None:
        vendor, version = MPI.get_vendor()
        super().__init__(comm.rank, comm.size, f"{vendor} {'.'.join(map(str, version))}", site)
        self._comm = comm.Dup()  # so that our messages cannot meet the caller's
        self._max_bytes = max_message_bytes

    def close(self) -> None:
        self._comm.Free()

    def abort(self, message: str, status: int) -> None:
        sys.stderr.write(f"partree: {message}\n")
        sys.stderr.flush()
        time.sleep(0.2)  # or the launcher may kill the job before it forwards the text
        self._comm.Abort(status)

    def _pieces(self, flat: NDArray[Any]) -> list[NDArray[Any]]:
        step = self._max_bytes // flat.itemsize
        return [flat[start : start + step] for start in range(0, flat.size, step)]


class MpiMesh(MpiTransport, Mesh):
    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        result = self._reduce(self._comm.Iallreduce, local, reduction)
        # Booked as a reduce-scatter and an all-gather, the least that an all-reduce can send.
        shares = np.diff(even_blocks(local.nbytes, self.size))
        exchanged = shares + shares[self.rank]
        self._book("allreduce", exchanged, exchanged)
        return result

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        result = self._reduce(self._comm.Iexscan, local, reduction)
        distance = self._ranks - self.rank
        self._book("scan", local.nbytes * (distance == 1), local.nbytes * (distance == -1))
        return result if self.rank else cast(Array, result[:0])

    def broadcast(self, items: Array, root: int) -> Array:
        self._start_call()
        size = np.array([len(items)], np.int64)
        wait([self._comm.Ibcast(size, root)])
        result = np.ascontiguousarray(items) if self.rank == root else room_like(items, size[0])
        wait([self._comm.Ibcast(piece, root) for piece in self._pieces(as_bytes(result))])
        total = size.nbytes + result.nbytes
        self._book("broadcast", total * (self.rank == root), total * (self._ranks == root))
        return cast(Array, result)

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        self._start_call()
        sizes = np.empty(self.size, np.int64)
        size = np.array([len(part)], np.int64)
        wait([self._comm.Iallgather(size, sizes)])
        joined = room_like(part, sizes.sum())
        lengths = sizes * _item_bytes(part)
        # Not Iallgatherv: mpi4py frees its counts on return, and MPI may still be reading them.
        self._transfer([as_bytes(part)] * self.size, _runs(as_bytes(joined), lengths))
        self._book("allgather", size.nbytes + part.nbytes, size.nbytes + lengths)
        return joined, sizes

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        self._start_call()
        sizes = np.zeros(self.size, np.int64)
        size = np.array([len(part)], np.int64)
        wait([self._comm.Igather(size, sizes, root)])
        joined = room_like(part, sizes.sum())
        lengths, is_root = sizes * _item_bytes(part), self._ranks == root
        self._transfer(
            _runs(as_bytes(part), part.nbytes * is_root), _runs(as_bytes(joined), lengths)
        )
        received = (size.nbytes + lengths) * (self.rank == root)
        self._book("gather", (size.nbytes + part.nbytes) * is_root, received)
        return joined, sizes

    def barrier(self) -> None:
        self._start_call()
        wait([self._comm.Ibarrier()])
        self._book("barrier", 0, 0)

    def _reduce(self, start: Any, local: Array, reduction: Reduction) -> Array:
        self._start_call()
        outgoing = np.ascontiguousarray(local).reshape(-1)
        result = np.empty_like(outgoing)
        pieces = zip(self._pieces(outgoing), self._pieces(result), strict=True)
        wait([start(mine, combined, _REDUCTIONS[reduction]) for mine, combined in pieces])
        return cast(Array, result.reshape(local.shape))

    def exchange(
        self, operation: str, parts: Array, sizes: Sizes, incoming: Sizes | None
    ) -> tuple[Array, Sizes]:
        self._start_call()
        header = 0
        if incoming is None:
            sizes, incoming = np.ascontiguousarray(sizes, np.int64), np.empty(self.size, np.int64)
            wait([self._comm.Ialltoall(sizes, incoming)])
            header = sizes.itemsize
        received = room_like(parts, incoming.sum())
        sent_lengths, lengths = sizes * _item_bytes(parts), incoming * _item_bytes(parts)
        self._transfer(_runs(as_bytes(parts), sent_lengths), _runs(as_bytes(received), lengths))
        self._book(operation, header + sent_lengths, header + lengths)
        return received, incoming

    def _transfer(self, outgoing: list[NDArray[Any]], incoming: list[NDArray[Any]]) -> None:
        """Send outgoing[r] to, and fill incoming[r] from, each rank r."""
        requests = []
        for step in range(1, self.size):  # staggered, so that ranks do not all start on rank 0
            source, target = (self.rank - step) % self.size, (self.rank + step) % self.size
            requests += [self._comm.Irecv(part, source) for part in self._pieces(incoming[source])]
            requests += [self._comm.Isend(part, target) for part in self._pieces(outgoing[target])]
        incoming[self.rank][:] = outgoing[self.rank]
        wait(requests)


def wait(requests: list[MPI.Request]) -> None:
    # MPI's own wait spins, which starves the awaited rank when ranks outnumber cores. It also
    # keeps Python from seeing Ctrl-C.
    while not MPI.Request.Testall(requests):
        os.sched_yield()


def _item_bytes(array: NDArray[Any]) -> int:
    return array.itemsize * math.prod(array.shape[1:])


def room_like(like: Array, items: int) -> Array:
    return cast(Array, np.empty((items, *like.shape[1:]), like.dtype))


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _runs(flat: NDArray[np.uint8], lengths: Sizes) -> list[NDArray[Any]]:
    edges = accumulate(lengths.tolist(), initial=0)
    return [flat[start:stop] for start, stop in pairwise(edges)]

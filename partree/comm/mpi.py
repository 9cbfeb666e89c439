"""The transport over MPI. Importing this module starts MPI.

Here *sizes* count items and *lengths* count bytes. The meter books the payload that must cross
between ranks, as docs/communication.md defines it.

Point-to-point messages have no tags. MPI keeps those between two ranks in order, and both ends cut
a long part into the same pieces.
"""

import faulthandler
import math
import os
import sys
import time
from itertools import accumulate, pairwise
from typing import Any, cast

import msgspec
import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from partree.comm.communicator import even_blocks
from partree.comm.placement import Placement, is_oversubscribed, own_placement
from partree.comm.recording import Arguments
from partree.comm.transport import Array, Mesh, Reduction, Sizes, Transport
from partree.comm.watchdog import Watchdog

MAX_MESSAGE_BYTES = 2**31 - 1  # counts and displacements are C ints before MPI 4
_REDUCTIONS = {"sum": MPI.SUM, "min": MPI.MIN, "max": MPI.MAX}
_ABORT_SECONDS = 5

Bytes = NDArray[np.uint8]


class MpiTransport(Transport):
    """What `MpiMesh` and the sites' `MpiStar` have in common."""

    def __init__(
        self,
        comm: MPI.Intracomm,
        max_message_bytes: int = MAX_MESSAGE_BYTES,
        site: str | None = None,
    ) -> None:
        vendor, version = MPI.get_vendor()
        super().__init__(comm.rank, comm.size, f"{vendor} {'.'.join(map(str, version))}", site)
        self._max_bytes = max_message_bytes
        self._connect(comm)

    def _connect(self, comm: MPI.Intracomm) -> None:
        self._comm = comm.Dup()  # so that our messages cannot meet the caller's

    def close(self) -> None:
        self._comm.Free()

    def abort(self, message: str, status: int) -> None:
        sys.stderr.write(f"partree: {message}\n")
        sys.stderr.flush()
        time.sleep(0.2)  # or the launcher may kill the job before it forwards the text
        # MPI_Abort can hang on a lost link, and holds the GIL. This timer needs neither.
        silent = os.open(os.devnull, os.O_WRONLY)
        faulthandler.dump_traceback_later(_ABORT_SECONDS, file=silent, exit=True)
        self._comm.Abort(status)

    def _pieces(self, flat: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut an array into views that each fit one MPI message. An empty array has none."""
        step = self._max_bytes // flat.itemsize
        return [flat[start : start + step] for start in range(0, flat.size, step)]


class MpiMesh(MpiTransport, Mesh):
    """The transport of an ordinary job. Making one is collective.

    If every rank has a core (`may_spin`), all-gathers and all-to-alls are MPI's own blocking calls,
    which clusters tune. Those calls spin, so where ranks share cores the same parts go point to
    point, and a rank yields its core while it waits.
    """

    def __init__(
        self,
        comm: MPI.Intracomm,
        max_message_bytes: int = MAX_MESSAGE_BYTES,
        timeout: float | None = None,
    ) -> None:
        self._first_timeout = timeout
        super().__init__(comm, max_message_bytes)
        self.may_spin = False  # until the placements are known
        own = np.frombuffer(msgspec.msgpack.encode(own_placement()), np.uint8)
        parts = _runs(*self.allgather(own))
        self._placements = [msgspec.msgpack.decode(each.data, type=Placement) for each in parts]
        self.may_spin = not is_oversubscribed(self._placements)

    def _connect(self, comm: MPI.Intracomm) -> None:
        """Start the watchdog first, since duplicating a communicator waits for every rank."""
        self._watchdog = Watchdog(self, own_placement().host)
        self._watchdog.timeout = self._first_timeout
        self._comm = comm  # for an abort before there is another
        self._start_call("connect")
        super()._connect(comm)

    @property
    def placements(self) -> list[Placement]:
        return self._placements

    def limit_waiting(self, seconds: float | None) -> None:
        self._watchdog.timeout = seconds

    def close(self) -> None:
        self._watchdog.stop()
        super().close()

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        self._start_call("allreduce")
        result = self._reduce(self._comm.Iallreduce, local, reduction)
        # The meter counts a reduce-scatter and an all-gather, the least that an all-reduce can
        # send. So with each peer, a rank exchanges that peer's block of the array and its own.
        block_bytes = np.diff(even_blocks(local.nbytes, self.size))
        bytes_by_peer = block_bytes + block_bytes[self.rank]
        self._book(bytes_by_peer, bytes_by_peer, Arguments(local.nbytes))
        return result

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        self._start_call("scan")
        result = self._reduce(self._comm.Iexscan, local, reduction)
        # Booked as a chain, in which each rank sends to the next.
        length = local.nbytes
        sent, received = self._at_rank(self.rank + 1, length), self._at_rank(self.rank - 1, length)
        self._book(sent, received, Arguments(length))
        return result if self.rank else cast(Array, result[:0])  # MPI leaves rank 0's undefined

    def broadcast(self, items: Array, root: int) -> Array:
        self._start_call("broadcast")
        size = np.array([len(items)], np.int64)
        wait([self._comm.Ibcast(size, root)])
        result = np.ascontiguousarray(items) if self.rank == root else room_like(items, size[0])
        wait([self._comm.Ibcast(piece, root) for piece in self._pieces(as_bytes(result))])
        total = size.nbytes + result.nbytes
        arguments = Arguments(result.nbytes, root, sends_lengths=True)
        self._book(total if self.rank == root else 0, self._at_rank(root, total), arguments)
        return cast(Array, result)

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        self._start_call("allgather")
        sizes = np.empty(self.size, np.int64)
        size = np.array([len(part)], np.int64)
        wait([self._comm.Iallgather(size, sizes)])
        joined = room_like(part, sizes.sum())
        lengths = sizes * _item_bytes(part)
        # Never Iallgatherv: mpi4py frees its counts on return, and MPI may still be reading them.
        if self.may_spin and joined.nbytes <= self._max_bytes:
            self._comm.Allgatherv(as_bytes(part), [as_bytes(joined), lengths.tolist()])
        else:
            self._transfer([as_bytes(part)] * self.size, _runs(as_bytes(joined), lengths))
        arguments = Arguments(part.nbytes, sends_lengths=True)
        self._book(size.nbytes + part.nbytes, size.nbytes + lengths, arguments)
        return joined, sizes

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        self._start_call("gather")
        sizes = np.zeros(self.size, np.int64)
        size = np.array([len(part)], np.int64)
        wait([self._comm.Igather(size, sizes, root)])
        joined = room_like(part, sizes.sum())
        lengths = sizes * _item_bytes(part)  # all zero, except on the root
        outgoing = _runs(as_bytes(part), self._at_rank(root, part.nbytes))
        self._transfer(outgoing, _runs(as_bytes(joined), lengths))
        received = size.nbytes + lengths if self.rank == root else 0
        arguments = Arguments(part.nbytes, root, sends_lengths=True)
        self._book(self._at_rank(root, size.nbytes + part.nbytes), received, arguments)
        return joined, sizes

    def barrier(self) -> None:
        self._start_call("barrier")
        wait([self._comm.Ibarrier()])
        self._book(0, 0, Arguments())

    def _reduce(self, start: Any, local: Array, reduction: Reduction) -> Array:
        """Reduce piece by piece with `start`, which is one of MPI's non-blocking reductions."""
        outgoing = np.ascontiguousarray(local).reshape(-1)
        result = np.empty_like(outgoing)
        pieces = zip(self._pieces(outgoing), self._pieces(result), strict=True)
        wait([start(mine, combined, _REDUCTIONS[reduction]) for mine, combined in pieces])
        return cast(Array, result.reshape(local.shape))

    def exchange(
        self, operation: str, parts: Array, sizes: Sizes, incoming: Sizes | None
    ) -> tuple[Array, Sizes]:
        self._start_call(operation)
        header = 0
        if incoming is None:
            sizes = np.ascontiguousarray(sizes, np.int64)
            incoming = np.empty(self.size, np.int64)
            wait([self._comm.Ialltoall(sizes, incoming)])
            header = sizes.itemsize
        received = room_like(parts, incoming.sum())
        sent_lengths, lengths = sizes * _item_bytes(parts), incoming * _item_bytes(parts)
        if operation == "alltoall" and self.may_spin:
            self._alltoallv(as_bytes(parts), sent_lengths, as_bytes(received), lengths)
        else:
            self._transfer(_runs(as_bytes(parts), sent_lengths), _runs(as_bytes(received), lengths))
        arguments = Arguments(parts.nbytes, sends_lengths=bool(header))
        self._book(header + sent_lengths, header + lengths, arguments)
        return received, incoming

    def _alltoallv(
        self, outgoing: Bytes, sent_lengths: Sizes, incoming: Bytes, lengths: Sizes
    ) -> None:
        """Call Alltoallv, but send any very long part point to point.

        A rank's parts together must fit MPI's 32-bit counts, so each may have only its share. No
        rank knows all the lengths, but both ends of a part know that one, and so agree on its
        route.
        """
        longest = self._max_bytes // self.size
        if max(sent_lengths.max(), lengths.max()) <= longest:
            self._comm.Alltoallv([outgoing, sent_lengths.tolist()], [incoming, lengths.tolist()])
            return
        sent, received = _runs(outgoing, sent_lengths), _runs(incoming, lengths)
        short_sent, long_sent = _short_and_long(sent, longest)
        short_received, long_received = _short_and_long(received, longest)
        short_lengths = np.array(list(map(len, short_received)))
        joined = np.empty(short_lengths.sum(), np.uint8)
        self._comm.Alltoallv(
            [np.concatenate(short_sent), list(map(len, short_sent))],
            [joined, short_lengths.tolist()],
        )
        for room, part in zip(short_received, _runs(joined, short_lengths), strict=True):
            room[:] = part
        self._transfer(long_sent, long_received)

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
    """Allocate room for so many items, with the dtype and item shape of `like`."""
    return cast(Array, np.empty((items, *like.shape[1:]), like.dtype))


def as_bytes(array: NDArray[Any]) -> Bytes:
    """Return the array's bytes: a view if it is contiguous, and otherwise a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _short_and_long(parts: list[Bytes], longest: int) -> tuple[list[Bytes], list[Bytes]]:
    """Return the short parts and the long ones. Each list has empty parts in the other's places."""
    short = [part if len(part) <= longest else part[:0] for part in parts]
    return short, [part[len(kept) :] for part, kept in zip(parts, short, strict=True)]


def _runs(flat: Bytes, lengths: Sizes) -> list[NDArray[Any]]:
    """Cut an array into consecutive views of these lengths."""
    edges = accumulate(lengths.tolist(), initial=0)
    return [flat[start:stop] for start, stop in pairwise(edges)]

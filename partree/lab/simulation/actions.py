"""From a trace to SimGrid's time-independent actions: a line for each computation and MPI call.

No line names a datatype, so SimGrid takes every count as bytes.
"""

from collections.abc import Iterator

from partree.comm.recording import LENGTH_BYTES
from partree.comm.traces import Details, Event, Trace
from partree.errors import InputError
from partree.lab.traces import slices_of_fit

FLOPS_PER_SECOND = 1e9  # so a host of speed 1Gf is the processor that made the trace
_MOST_BYTES = 2**31 - 1  # SimGrid reads counts as C ints
# By operation: the call that sends the parts' lengths ahead of them.
_CALL_FOR_LENGTHS = {
    "broadcast": "bcast {length} {root}",
    "gather": "gather {length} {length} {root}",
    "allgather": "allgather {length} {length}",
    "alltoall": "alltoall {length} {length}",
    "send": "alltoall {length} {length}",
}


def actions_of(trace: Trace) -> list[list[str]]:
    """Return each rank's actions in the trace's fit."""
    by_rank = slices_of_fit(trace)
    calls = [[each for each in slices if each.cat == "call"] for slices in by_rank]
    if len({tuple(each.name for each in own) for own in calls}) > 1:
        raise InputError("its ranks did not make the same calls")
    same_calls = [[each.args for each in call] for call in zip(*calls, strict=True)]
    return [list(_of_rank(rank, slices, same_calls)) for rank, slices in enumerate(by_rank)]


def computing_seconds(trace: Trace) -> list[float]:
    """Return each rank's CPU time between calls, which taking turns on a core does not add to."""
    return [
        sum(each.tdur or 0 for each in slices if each.cat == "compute") / 1e6
        for slices in slices_of_fit(trace)
    ]


def _of_rank(rank: int, slices: list[Event], same_calls: list[list[Details]]) -> Iterator[str]:
    """Yield one rank's actions. `same_calls` has, for each call, every rank's details of it."""
    yield "init"
    calls, microseconds = iter(same_calls), 0
    for each in slices:
        if each.cat == "call":
            yield _compute(microseconds)
            yield from _of_call(each.name, rank, next(calls))
            microseconds = 0
        else:
            microseconds += each.tdur or 0
    yield _compute(microseconds)
    yield "finalize"


def _compute(microseconds: int) -> str:
    return f"compute {microseconds * FLOPS_PER_SECOND / 1e6:.0f}"


def _of_call(operation: str, rank: int, by_rank: list[Details]) -> Iterator[str]:
    """Yield the MPI calls that `MpiMesh` makes of one operation, where each rank has a core."""
    own = by_rank[rank]
    if own.sends_lengths and operation in _CALL_FOR_LENGTHS:
        yield _CALL_FOR_LENGTHS[operation].format(length=LENGTH_BYTES, root=own.root)
    match operation:
        case "barrier":
            yield "barrier"
        case "allreduce":  # the 0 is the flops that the reduction takes
            yield f"allreduce {_counts([own.buffer_bytes])} 0"
        case "scan":
            yield from _scan(rank, len(by_rank), own.buffer_bytes)
        case "broadcast":
            yield f"bcast {_counts([own.buffer_bytes])} {own.root}"
        case "allgather":
            yield f"allgatherv {own.buffer_bytes} {_counts([e.buffer_bytes for e in by_rank])}"
        case "gather":
            others = {r: each.buffer_bytes for r, each in enumerate(by_rank) if r != own.root}
            if rank == own.root:
                yield from _batches({}, others)
            else:
                yield from _batches({own.root or 0: own.buffer_bytes}, {})
        case "alltoall" | "send":
            sent = [_part(own, peer) for peer in range(len(by_rank))]
            received = [_part(each, rank) for each in by_rank]
            if operation == "send":
                yield from _batches(dict(enumerate(sent)), dict(enumerate(received)))
            else:
                yield f"alltoallv {sum(sent)} {_counts(sent)} {sum(received)} {_counts(received)}"
        case _:
            raise InputError(f"it has the unknown call {operation!r}")


def _scan(rank: int, ranks: int, size: int) -> Iterator[str]:
    """Yield a scan by recursive doubling. SimGrid's own sends each buffer to every later rank."""
    for distance in (2**step for step in range((ranks - 1).bit_length())):
        later = {rank + distance: size} if rank + distance < ranks else {}
        yield from _batches(later, {rank - distance: size} if rank >= distance else {})


def _part(sender: Details, receiver: int) -> int:
    """Return the bytes that one rank sent to another in a call, without their length header."""
    header = LENGTH_BYTES if sender.sends_lengths else 0
    return max(sender.bytes_to.get(receiver, 0) - header, 0)


def _batches(sent: dict[int, int], received: dict[int, int]) -> Iterator[str]:
    """Yield point-to-point messages with tag 0, and a wait for all.

    The dicts have bytes by peer.
    """
    lines = [f"irecv {peer} 0 {_counts([size])}" for peer, size in received.items() if size]
    lines += [f"isend {peer} 0 {_counts([size])}" for peer, size in sent.items() if size]
    if lines:
        yield from (*lines, "waitall")


def _counts(sizes: list[int]) -> str:
    if sum(sizes) > _MOST_BYTES:
        raise InputError("one of its calls moves over 2 GB, which SimGrid cannot replay")
    return " ".join(map(str, sizes))

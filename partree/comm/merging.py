"""Merge the ranks' summaries in pairs, where gathering them all would fill rank 0's memory."""

from collections.abc import Callable

import msgspec
import numpy as np

from partree.comm.communicator import Communicator, Message


def merge_onto_rank_0(
    comm: Communicator,
    pack: Callable[[], Message],
    absorb: Callable[[Message], None],
    kind: type[Message],
) -> None:
    """Collective. Merge up a binomial tree, so a rank sends once and holds two summaries at most.

    `pack` gives this rank's summary so far. `absorb` adds that of the ranks which come next.
    """
    distance = 1
    while distance < comm.size:
        content, sizes = b"", np.zeros(comm.size, np.int64)
        if comm.rank % (2 * distance) == distance:
            content = msgspec.msgpack.encode(pack())
            sizes[comm.rank - distance] = len(content)
        received, _ = comm.send_batches(np.frombuffer(content, np.uint8), sizes)
        if received.size:
            absorb(msgspec.msgpack.decode(received.data, type=kind))
        distance *= 2

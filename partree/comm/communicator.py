"""The operations through which every message passes.

All are collective. They take and give typed arrays, and sizes count items along the first axis.
A result may be the very array that was passed in, so treat both as read-only.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Literal, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.meter import Meter
from partree.errors import InputError

Array = TypeVar("Array", bound=NDArray[Any])
Message = TypeVar("Message")
Reply = TypeVar("Reply")
Sizes = NDArray[np.int64]
Reduction = Literal["sum", "min", "max"]


class Communicator:
    """The communicator of a lone process, which needs no MPI. `MpiCommunicator` has peers."""

    library = "none"  # the MPI's name and version
    site: str | None = None  # this rank's name, if it is a site whose cells must stay with it

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank = rank
        self.size = size
        self.meter = Meter(size)

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        return local

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        """The reduction over all earlier ranks. The first rank gets an array of no items."""
        return local[:0]  # type: ignore[return-value]

    def broadcast(self, items: Array, root: int = 0) -> Array:
        """The root's items. Other ranks pass any array of the same dtype and item shape."""
        return items

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        """Every rank's part, joined in rank order, and the size of each."""
        return part, np.array([len(part)])

    def gather(self, part: Array, root: int = 0) -> tuple[Array, Sizes]:
        """As `allgather`, but the ranks other than the root get no items."""
        return part, np.array([len(part)])

    def alltoall(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """Send the r-th run of `parts` to rank r. Passing `incoming` spares sending the sizes."""
        return parts, sizes

    def send_batches(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """As `alltoall`, but booked as point-to-point: one batch for each peer that has any."""
        return parts, sizes

    def barrier(self) -> None:
        pass

    @contextmanager
    def aborting_on_failure(self) -> Iterator[None]:
        """End the whole job on an exception that the other ranks may not share."""
        yield

    def close(self) -> None:
        pass

    def new_meter(self) -> Meter:
        self.meter = Meter(self.size)
        return self.meter

    def allgather_messages(self, message: Message, kind: type[Message]) -> list[Message]:
        """For set-up and reports, which are not arrays: every rank's message, as MessagePack."""
        return _decode(*self.allgather(_encode(message)), kind)

    def gather_messages(self, message: Message, kind: type[Message]) -> list[Message]:
        """Every rank's message on rank 0, and none elsewhere."""
        return _decode(*self.gather(_encode(message)), kind)

    def broadcast_message(self, message: Message | None, kind: type[Message]) -> Message:
        return msgspec.msgpack.decode(self.broadcast(_encode(message)).data, type=kind)

    def agree(
        self,
        topic: str,
        prepare: Callable[[], Message],
        decide: Callable[[list[Message]], Reply],
        kinds: tuple[type[Message], type[Reply]],
    ) -> Reply:
        """Rank 0 decides from what every rank prepares. An InputError in either reaches all."""
        prepared = _attempt(prepare)
        if prepared.complaint:
            prepared.complaint = self.shareable(prepared.complaint)
        with self.sending(topic, _spell_out_attempt):
            messages = self.gather_messages(prepared, _Attempt[kinds[0]])  # type: ignore[valid-type]
        decided = None
        if self.rank == 0:
            decided = _attempt(lambda: decide([each.value_or_raise() for each in messages]))
        reply = self.broadcast_message(decided, _Attempt[kinds[1]])  # type: ignore[valid-type]
        return cast(Reply, reply.value_or_raise())

    def shareable(self, complaint: str) -> str:
        """What other ranks may hear of an InputError on this one."""
        return complaint

    @contextmanager
    def sending(self, topic: str, spell_out: Callable[[NDArray[Any]], Any]) -> Iterator[None]:
        """Say what the block sends, and how its bytes are read, for a site's audit."""
        yield

    @contextmanager
    def sharing_input_errors(self) -> Iterator[None]:
        """Raise the lowest rank's InputError on all ranks. The block must not communicate."""
        complaint = ""
        try:
            yield
        except InputError as error:
            complaint = str(error)
        if self.allreduce(np.array([len(complaint)]), "max")[0]:
            raise InputError(next(filter(None, self.allgather_messages(complaint, str))))


class _Attempt(msgspec.Struct, Generic[Message], omit_defaults=True):
    value: Message | None = None
    complaint: str | None = None

    def value_or_raise(self) -> Message:
        if self.complaint is not None:
            raise InputError(self.complaint)
        return cast(Message, self.value)


def _attempt(step: Callable[[], Message]) -> _Attempt[Message]:
    try:
        return _Attempt(step())
    except InputError as error:
        return _Attempt(complaint=str(error))


def _spell_out_attempt(part: NDArray[Any]) -> Any:
    attempt = msgspec.msgpack.decode(part.data)
    return attempt.get("value", attempt)


def even_blocks(total: int, parts: int) -> Sizes:
    """The parts + 1 edges that cut `total` items into runs of nearly equal length."""
    return np.array([total * part // parts for part in range(parts + 1)], np.int64)


def starts_of(sizes: NDArray[Any] | Sequence[int]) -> Sizes:
    """The len(sizes) + 1 edges of consecutive runs."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def _encode(message: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.msgpack.encode(message), np.uint8)


def _decode(joined: NDArray[np.uint8], sizes: Sizes, kind: type[Message]) -> list[Message]:
    parts = np.split(joined, np.cumsum(sizes)[:-1])
    return [msgspec.msgpack.decode(part.data, type=kind) for part in parts if part.size]

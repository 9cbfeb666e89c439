"""The operations through which every message passes.

All are collective. They take and give typed arrays, and sizes count items along the first axis.
A result may be the very array that was passed in, so treat both as read-only.
"""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.meter import Meter
from partree.comm.placement import Placement
from partree.comm.star import Star
from partree.comm.transport import Array, LoneProcess, Mesh, Reduction, SpellOut, Transport
from partree.comm.transport import Sizes as Sizes
from partree.errors import STOPPED, InputError, without_passwords

Message = TypeVar("Message")
Reply = TypeVar("Reply")

_SPEAKERS_HEAD_START = 5


class Communicator:
    """With no transport, it is the communicator of a lone process."""

    def __init__(self, transport: Transport | None = None) -> None:
        self._transport = transport or LoneProcess()
        self.rank = self._transport.rank
        self.size = self._transport.size
        self.library = self._transport.library  # the MPI's name and version
        self.site = self._transport.site  # this rank's name, if its cells must stay with it

    @property
    def meter(self) -> Meter:
        return self._transport.meter

    @property
    def placements(self) -> list[Placement]:
        return self._transport.placements

    @property
    def _mesh(self) -> Mesh:
        if not isinstance(self._transport, Mesh):
            raise RuntimeError("sites talk only to the coordinator")
        return self._transport

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        return self._mesh.allreduce(local, reduction)

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        """The reduction over all earlier ranks. The first rank gets an array of no items."""
        return self._mesh.exscan(local, reduction)

    def broadcast(self, items: Array, root: int = 0) -> Array:
        """The root's items. Other ranks pass any array of the same dtype and item shape."""
        return self._transport.broadcast(items, root)

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        """Every rank's part, joined in rank order, and the size of each."""
        return self._mesh.allgather(part)

    def gather(self, part: Array, root: int = 0) -> tuple[Array, Sizes]:
        """As `allgather`, but the ranks other than the root get no items."""
        return self._transport.gather(part, root)

    def alltoall(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """Send the r-th run of `parts` to rank r. Passing `incoming` spares sending the sizes."""
        return self._mesh.exchange("alltoall", parts, sizes, incoming)

    def send_batches(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """As `alltoall`, but point-to-point: one batch for each peer that has any."""
        return self._mesh.exchange("send", parts, sizes, incoming)

    def add_up(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """Among sites: the coordinator gets the sum of all parties' words, modulo 2^64."""
        assert isinstance(self._transport, Star)
        return self._transport.add_up(words)

    def barrier(self) -> None:
        self._mesh.barrier()

    def limit_waiting(self, seconds: float | None) -> None:
        """From now on, end the job when this rank has waited so long in one call."""
        self._mesh.limit_waiting(seconds)

    @contextmanager
    def aborting_on_failure(self) -> Iterator[None]:
        """End the whole job on an exception that the other ranks may not share."""
        if self.size == 1:
            yield
            return
        try:
            yield
        except InputError:
            raise  # every rank has it: see sharing_input_errors
        except KeyboardInterrupt:
            if self.site:
                self._abort(f"{self.site} was stopped by a signal", 130)
            if self.rank:  # rank 0 has most likely had the signal too, and says so for all
                time.sleep(_SPEAKERS_HEAD_START)
            self._abort(STOPPED, 130)
        except OSError as error:
            self._abort(f"error on {self.site or f'rank {self.rank}'}: {error}")
        except BaseException:
            self._abort(f"{self.site or f'rank {self.rank}'} failed:\n{traceback.format_exc()}")

    def _abort(self, message: str, status: int = 1) -> None:
        self._transport.abort(without_passwords(message).rstrip(), status)

    def close(self) -> None:
        self._transport.close()

    def new_meter(self, stage: str = "other") -> Meter:
        """Start a new account. A trace goes on, and names this part of the run `stage`."""
        old, self._transport.meter = self.meter, Meter(self.size, stage)
        old.end_span()
        self.meter.recording = old.recording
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
        return self._transport.shareable(complaint)

    def sending(self, topic: str, spell_out: SpellOut) -> AbstractContextManager[None]:
        """Say what the block sends, and how its bytes are read, for a site's audit."""
        return self._transport.sending(topic, spell_out)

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

"""The operations through which every message passes.

All are collective. They take and give typed arrays, and sizes count items along the first axis. A
result may be the very array that was passed in, so treat both as read-only.

In an ordinary job any rank may talk to any other. In a job of *sites*, each rank but 0 keeps its
data to itself and talks only to rank 0, the *coordinator*. Such a job has `broadcast`, `gather` and
`add_up`, and the other operations raise. A site's *audit* is its own log of all that it sends.

A *complaint* is the text of an `InputError`, on its way to the other ranks.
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

_SECONDS_FOR_RANK_0_TO_ABORT = 5


class Communicator:
    """One rank's end of a job. With no transport, the job is this process alone."""

    def __init__(self, transport: Transport | None = None) -> None:
        self._transport = transport or LoneProcess()
        self.rank = self._transport.rank
        self.size = self._transport.size
        self.library = self._transport.library  # the MPI's name and version
        self.site = self._transport.site  # this rank's name in a job of sites, or None

    @property
    def meter(self) -> Meter:
        return self._transport.meter

    @property
    def placements(self) -> list[Placement]:
        """The host and cores of each rank. In a job of sites, those of this rank alone."""
        return self._transport.placements

    @property
    def _mesh(self) -> Mesh:
        """The transport, for an operation that needs every rank joined to every other."""
        if not isinstance(self._transport, Mesh):
            raise RuntimeError("sites talk only to the coordinator")
        return self._transport

    def allreduce(self, local: Array, reduction: Reduction) -> Array:
        return self._mesh.allreduce(local, reduction)

    def exscan(self, local: Array, reduction: Reduction) -> Array:
        """Reduce over all earlier ranks. The first rank gets an array of no items."""
        return self._mesh.exscan(local, reduction)

    def broadcast(self, items: Array, root: int = 0) -> Array:
        """Return the root's items. Other ranks pass any array of the same dtype and item shape."""
        return self._transport.broadcast(items, root)

    def allgather(self, part: Array) -> tuple[Array, Sizes]:
        """Return every rank's part, joined in rank order, and the size of each."""
        return self._mesh.allgather(part)

    def gather(self, part: Array, root: int = 0) -> tuple[Array, Sizes]:
        """Give the root every rank's part, joined, and the size of each. Others get no items."""
        return self._transport.gather(part, root)

    def alltoall(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """Cut `parts` into runs of these sizes, and send the r-th run to rank r.

        Returns the runs received, joined in rank order, and the size of each. If all ranks know
        those sizes already, they pass them as `incoming`, which spares a round of messages.
        """
        return self._mesh.exchange("alltoall", parts, sizes, incoming)

    def send_batches(
        self, parts: Array, sizes: Sizes, incoming: Sizes | None = None
    ) -> tuple[Array, Sizes]:
        """Do what `alltoall` does by point-to-point messages, which skip the empty runs."""
        return self._mesh.exchange("send", parts, sizes, incoming)

    def add_up(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """In a job of sites, give the coordinator the sum of all ranks' words, modulo 2^64."""
        if not isinstance(self._transport, Star):
            raise RuntimeError("add_up is for a job of sites: use allreduce")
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
                time.sleep(_SECONDS_FOR_RANK_0_TO_ABORT)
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
        """Replace the meter with an empty one.

        Any trace goes on, and calls what follows `stage`.
        """
        old, self._transport.meter = self.meter, Meter(self.size, stage)
        old.end_span()
        self.meter.recording = old.recording
        return self.meter

    def allgather_messages(self, message: Message, kind: type[Message]) -> list[Message]:
        """Return every rank's message. A message is any value that msgspec can encode."""
        return _decode(*self.allgather(_encode(message)), kind)

    def gather_messages(self, message: Message, kind: type[Message]) -> list[Message]:
        """Return every rank's message on rank 0, and an empty list elsewhere."""
        return _decode(*self.gather(_encode(message)), kind)

    def broadcast_message(self, message: Message | None, kind: type[Message]) -> Message:
        """Return rank 0's message. The other ranks pass None."""
        return msgspec.msgpack.decode(self.broadcast(_encode(message)).data, type=kind)

    def agree(
        self,
        topic: str,
        prepare: Callable[[], Message],
        decide: Callable[[list[Message]], Reply],
        kinds: tuple[type[Message], type[Reply]],
    ) -> Reply:
        """Call `prepare` on every rank and `decide` on rank 0, and give every rank the decision.

        An InputError in either is raised on all ranks. `topic` names the message in a site's audit,
        and `kinds` has the types that `prepare` and `decide` return.
        """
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
        """Return what other ranks may hear of a complaint. A site keeps the details to itself."""
        return self._transport.shareable(complaint)

    def sending(self, topic: str, spell_out: SpellOut) -> AbstractContextManager[None]:
        """Name what the block sends, for a site's audit. `spell_out` decodes it for that log."""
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
    """What a step of `agree` returned, or the complaint that it raised."""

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
    """Return the parts + 1 edges that cut `total` items into runs of nearly equal length."""
    return np.array([total * part // parts for part in range(parts + 1)], np.int64)


def starts_of(sizes: NDArray[Any] | Sequence[int]) -> Sizes:
    """Return the len(sizes) + 1 edges of consecutive runs of these sizes."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def _encode(message: object) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.msgpack.encode(message), np.uint8)


def _decode(joined: NDArray[np.uint8], sizes: Sizes, kind: type[Message]) -> list[Message]:
    parts = np.split(joined, np.cumsum(sizes)[:-1])
    return [msgspec.msgpack.decode(part.data, type=kind) for part in parts if part.size]

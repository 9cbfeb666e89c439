"""The transport of a coordinator and its sites, apart from the connections themselves.

Rank 0 is the coordinator. A site talks to it alone, and sends only through `gather` and `add_up`.
Those write each message to the site's *audit*, a log in JSON lines, so the log is complete.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.launching.supervision import withhold
from partree.comm.recording import LENGTH_BYTES, Arguments
from partree.comm.transport import Array, Sizes, SpellOut, Transport


class Star(Transport):
    """A subclass adds `_send`, `_receive`, `abort` and `close`, and must pass a `site`.

    A site's one peer is the coordinator, and the coordinator's peers are all the sites.
    """

    _audit: BinaryIO | None  # for the subclass to set
    _topic: tuple[str, SpellOut] | None = None  # the arguments of `sending`, inside its block

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        _require_coordinator(root)
        self._start_call("gather")
        arguments = Arguments(part.nbytes, 0, sends_lengths=True)
        if self.rank:
            self._write_audit(part)
            self._book(self._at_rank(0, self._send(part)), 0, arguments)
            return cast(Array, part[:0]), np.zeros(self.size, np.int64)
        parts = [part, *self._receive(part)]
        self._book(0, np.array([LENGTH_BYTES + each.nbytes for each in parts]), arguments)
        return cast(Array, np.concatenate(parts)), np.array(list(map(len, parts)))

    def add_up(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        joined, _ = self.gather(words, 0)
        return joined if self.rank else joined.reshape(self.size, len(words)).sum(axis=0)

    def broadcast(self, items: Array, root: int) -> Array:
        _require_coordinator(root)
        self._start_call("broadcast")
        if self.rank == 0:
            self._book(self._send(items), 0, Arguments(items.nbytes, 0, sends_lengths=True))
            return items
        (received,) = self._receive(items)
        arguments = Arguments(received.nbytes, 0, sends_lengths=True)
        self._book(0, self._at_rank(0, LENGTH_BYTES + received.nbytes), arguments)
        return received

    def shareable(self, complaint: str) -> str:
        assert self.site is not None
        return withhold(self.site, complaint) if self.rank else complaint

    @contextmanager
    def sending(self, topic: str, spell_out: SpellOut) -> Iterator[None]:
        self._topic = (topic, spell_out)
        yield
        self._topic = None

    def _write_audit(self, part: NDArray[Any]) -> None:
        if self._topic is None:
            raise RuntimeError("a site may send only what its audit can describe")
        if self._audit:
            topic, spell_out = self._topic
            entry = {"level": self.meter.level, "kind": topic, "bytes": LENGTH_BYTES + part.nbytes}
            self._audit.write(msgspec.json.encode(entry | {"content": spell_out(part)}) + b"\n")
            self._audit.flush()

    @abstractmethod
    def _send(self, items: NDArray[Any]) -> int:
        """Send the items to each of this rank's peers. Returns the bytes that one peer got."""

    @abstractmethod
    def _receive(self, like: Array) -> list[Array]:
        """Receive an array from each peer, with the dtype and item shape of `like`."""


def _require_coordinator(root: int) -> None:
    if root != 0:
        raise RuntimeError("sites talk only to the coordinator")

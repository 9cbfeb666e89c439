"""The transport of a coordinator and its sites, apart from the connections themselves.

Rank 0 is the coordinator. A site talks to it alone, and sends through `gather` and `add_up`
alone, so the audit that is written there is complete.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.launching.supervision import withhold
from partree.comm.recording import Arguments
from partree.comm.transport import Array, Sizes, SpellOut, Transport


class Star(Transport):
    """A subclass adds `_send`, `_receive`, `abort` and `close`. It must be given a `site`."""

    _audit: BinaryIO | None  # for the subclass to set
    _topic: tuple[str, SpellOut] | None = None

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        self._start_call("gather")
        arguments = Arguments(part.nbytes, 0, sends_lengths=True)
        if self.rank:
            self._write_audit(part)
            self._book(self._send(part) * (self._ranks == 0), 0, arguments)
            return cast(Array, part[:0]), np.zeros(self.size, np.int64)
        parts = [part, *self._receive(part)]
        self._book(0, np.array([8 + each.nbytes for each in parts]), arguments)
        return cast(Array, np.concatenate(parts)), np.array(list(map(len, parts)))

    def add_up(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        joined, _ = self.gather(words, 0)
        return joined if self.rank else joined.reshape(self.size, len(words)).sum(axis=0)

    def broadcast(self, items: Array, root: int) -> Array:
        self._start_call("broadcast")
        if self.rank == 0:
            self._book(self._send(items), 0, Arguments(items.nbytes, 0, sends_lengths=True))
            return items
        (received,) = self._receive(items)
        arguments = Arguments(received.nbytes, 0, sends_lengths=True)
        self._book(0, (8 + received.nbytes) * (self._ranks == 0), arguments)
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
            entry = {"level": self.meter.level, "kind": topic, "bytes": 8 + part.nbytes}
            self._audit.write(msgspec.json.encode(entry | {"content": spell_out(part)}) + b"\n")
            self._audit.flush()

    @abstractmethod
    def _send(self, items: NDArray[Any]) -> int:
        """Send the items to each of this rank's peers. Returns the bytes that one peer got."""

    @abstractmethod
    def _receive(self, like: Array) -> list[Array]:
        """One array from each of this rank's peers, with the dtype and item shape of `like`."""

"""The coordinator's messages go to every site, and the sites' answers come back as one sum."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.errors import InputError, ProtocolError, printable
from partree.sites.questions import MOST_MESSAGE_BYTES, Message, Stop

Answer = NDArray[np.int64]  # the words of one site's answer, or their sum over the sites
Expected = TypeVar("Expected")

_DECODER = msgspec.msgpack.Decoder(Message)
_NOTHING = np.empty(0, np.uint8)


class Channel:
    """One party's end. The coordinator calls `tell` and `ask`, and a site `listen` and `expect`.

    `comm` has a star as its transport: see comm/star.py. A site's `on_message` is shown each
    message that it gets.
    """

    def __init__(
        self, comm: Communicator, on_message: Callable[[Message], None] = lambda _: None
    ) -> None:
        self.comm = comm
        self.is_coordinator = comm.rank == 0
        self._on_message = on_message

    def tell(self, message: Message) -> None:
        """Send a message to every site."""
        content = msgspec.msgpack.encode(message)
        if len(content) > MOST_MESSAGE_BYTES:
            raise InputError(
                "a level of the tree is too wide to send to the sites. Limit the tree's depth, or "
                "the least rows in a leaf"
            )
        self.comm.broadcast(np.frombuffer(content, np.uint8))

    def ask(self, question: Message, words: int) -> Answer:
        """Send a question, and return the sum of the sites' answers, each of so many words."""
        self.tell(question)
        return self.add_up(type(question).__name__, np.zeros(words, np.int64))

    def listen(self) -> Message:
        """Wait for the coordinator's next message. `Stop` raises an InputError."""
        message = decode(self.comm.broadcast(_NOTHING).data)
        self._on_message(message)
        if isinstance(message, Stop):
            raise InputError(f"the coordinator stopped the run: {printable(message.reason)}")
        return message

    def expect(self, kind: type[Expected]) -> Expected:
        """Wait for the next message, and refuse it unless it is of this kind."""
        if not isinstance(message := self.listen(), kind):
            raise refusal(f"{type(message).__name__} where {kind.__name__} was due")
        return message

    def add_up(self, topic: str, own: NDArray[Any]) -> Answer:
        """Collective. Each site passes its answer and the coordinator zeros. Only it gets the sum.

        `topic` names the answer in a site's audit.
        """
        with self.comm.sending(topic, np.ndarray.tolist):
            return self.comm.add_up(own.astype(np.int64, copy=False).ravel())


def decode(content: bytes | memoryview) -> Message:
    try:
        message: Message = _DECODER.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise refusal(f"a malformed message ({printable(str(error)[:200])})") from None
    return message


def refusal(what: str) -> ProtocolError:
    """The error that a site raises when the coordinator has sent `what`, against the protocol."""
    return ProtocolError(f"the coordinator sent {what}")


def wrong_sums() -> ProtocolError:
    """The coordinator's error for an impossible sum. Masks hide which site is at fault."""
    return ProtocolError(
        "the sites' answers do not add up to counts of rows, so some site sent wrong numbers"
    )

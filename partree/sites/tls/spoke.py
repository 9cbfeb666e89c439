"""A site's end: one outbound connection, through which nothing but sums can leave."""

import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.protocol import State

from partree.comm.recording import Arguments
from partree.comm.star import Star
from partree.comm.transport import Array, Sizes
from partree.errors import InputError, ProtocolError
from partree.sites.agreement import COORDINATOR, Agreement
from partree.sites.questions import MOST_MESSAGE_BYTES
from partree.sites.tls import handshake, sockets
from partree.sites.tls.audit import Audit
from partree.sites.tls.identity import Identity
from partree.sites.tls.masks import Masks
from partree.version import VERSION

_RETRY_SECONDS = 0.25, 5  # the first pause, and the longest
_PING_SECONDS = 20  # which also keeps a firewall from dropping an idle connection


class Spoke(Star):
    """A site's transport. It masks each answer, and records all that it sends in `audit`."""

    _audit = None  # `Star`'s own audit has no place for masks, so `_log` is kept instead

    def __init__(self, agreement: Agreement, identity: Identity, timeout: float, audit: Audit):
        rank = 1 + list(agreement.sites).index(identity.name)
        super().__init__(rank, 1 + len(agreement.sites), "none", identity.name)
        self._agreement, self._identity, self._timeout = agreement, identity, timeout
        self._log = audit
        self._connection: ClientConnection | None = None
        self._masks: Masks | None = None
        self._loop = sockets.EventLoop()

    def start(self, say: Callable[[str], None]) -> None:
        """Connect, wait for the other sites, and pair with them."""
        self._connection = self._loop.run(self._open(self._dial(say)))
        self._send_step(handshake.Hello(VERSION, self._agreement.digest))
        say(f"connected to {self._agreement.address}, and waiting for the other sites")
        start = handshake.decode(self._next_message(), handshake.Start, COORDINATOR)
        self._log.run = start.run
        self._log.received(start)
        if self._agreement.masks:
            masks = Masks(self._identity, self._log.run, self._agreement)
            self._send_step(masks.signed_key)
            relayed = handshake.decode(self._next_message(), handshake.RelayedKeys, COORDINATOR)
            self._log.received(relayed)
            masks.pair_with(relayed.keys)
            self._masks = masks

    def gather(self, part: Array, root: int) -> tuple[Array, Sizes]:
        raise RuntimeError("under an agreement, a site sends only sums")

    def add_up(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """Mask the answer, record it and send it. A site learns no sum, so the result is empty."""
        assert self._topic is not None
        assert (self._masks is not None) == self._agreement.masks
        self._start_call("gather")
        masked = self._masks.applied_to(words) if self._masks else None
        self._log.answered(self._topic[0], self.meter.level, words, masked)
        sent = self._send(words if masked is None else masked)
        self._book(sent * (self._ranks == 0), 0, Arguments(words.nbytes, 0, sends_lengths=True))
        return words[:0]

    def abort(self, message: str, status: int) -> None:
        self.close(message)

    def close(self, reason: str | None = None) -> None:
        """Hang up. Any `reason` reaches the coordinator, so it must not depend on the rows."""
        if self._connection:
            try:
                if reason is not None and self._connection.state is State.OPEN:
                    self._log.hung_up(reason)
            except InputError:  # what the audit cannot record is not sent
                reason = None
            self._loop.run(sockets.hang_up(self._connection, reason))
        self._loop.stop()

    def _send(self, items: NDArray[Any]) -> int:
        self._transmit(items.astype("<i8", copy=False).tobytes())
        return 8 + items.nbytes  # the meter counts 8 for a message's length

    def _receive(self, like: Array) -> list[Array]:
        content = self._next_message()
        if self._masks:
            self._masks.note(content)
        return [cast(Array, np.frombuffer(content, np.uint8))]

    def _send_step(self, step: msgspec.Struct) -> None:
        """Record one step of the handshake, and send it."""
        self._log.sent(step, len(content := msgspec.msgpack.encode(step)))
        self._transmit(content)

    def _transmit(self, content: bytes) -> None:
        assert self._connection
        self._loop.run(sockets.send(self._connection, content, COORDINATOR))

    def _next_message(self) -> bytes:
        assert self._connection
        return self._loop.run(sockets.receive(self._connection, COORDINATOR))

    def _dial(self, say: Callable[[str], None]) -> socket.socket:
        """Open a TCP connection, trying until the timeout, since the parties start in any order."""
        address, deadline = self._agreement.address, time.monotonic() + self._timeout
        pause, longest = _RETRY_SECONDS
        while True:
            try:
                seconds = min(max(deadline - time.monotonic(), 1), sockets.HANDSHAKE_SECONDS)
                return socket.create_connection(address, seconds)
            except OSError as error:
                cause = error.strerror or "no answer"
            if time.monotonic() > deadline:
                raise ProtocolError(
                    f"could not reach the coordinator at {address} in {self._timeout:g} s "
                    f"({cause}): see --timeout"
                )
            if pause == _RETRY_SECONDS[0]:
                say(f"waiting for the coordinator at {address} ({cause})")
            time.sleep(pause)
            pause = min(1.1 * pause, longest)

    async def _open(self, plain: socket.socket) -> ClientConnection:
        """Start TLS and a WebSocket on the socket, and check that the peer is the coordinator."""
        address, agreed = self._agreement.address, self._agreement.coordinator
        try:
            connection = await connect(
                f"wss://{address}",
                sock=plain,
                ssl=self._identity.tls_context([agreed], is_server=False),
                max_size=MOST_MESSAGE_BYTES,
                ping_interval=min(_PING_SECONDS, self._timeout / 2),
                ping_timeout=self._timeout,
                user_agent_header=None,
                **sockets.SETTINGS,
            )
        except ssl.SSLCertVerificationError as error:
            raise ProtocolError(
                f"what answers at {address} is not the agreement's coordinator: its certificate "
                f"is another, or is out of date ({error.verify_message})"
            ) from None
        except (OSError, EOFError, ValueError, WebSocketException):
            raise ProtocolError(
                f"what answers at {address} broke off the handshake. If it is the coordinator, its "
                "agreement may lack this site's certificate, and its terminal has the cause"
            ) from None
        if connection.transport.get_extra_info("ssl_object").getpeercert(True) != agreed.der:
            raise ProtocolError(f"what answers at {address} is not the agreement's coordinator")
        return connection

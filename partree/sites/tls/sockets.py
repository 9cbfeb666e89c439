"""What both ends need to run WebSockets: an event loop, and errors that a user can read."""

import asyncio
import logging
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from websockets.asyncio.connection import Connection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from partree.errors import ProtocolError, printable

Result = TypeVar("Result")

HANDSHAKE_SECONDS = 20
REFUSED = 4000  # as a close code: the reason says why
_MOST_REASON_BYTES = 123
_CLOSING_SECONDS = 3

_SILENT = logging.Logger("partree.sites", logging.CRITICAL)  # we report every failure ourselves
SETTINGS: dict[str, Any] = {
    "compression": None,  # masked words do not compress
    "max_queue": 2,
    "open_timeout": HANDSHAKE_SECONDS,
    "close_timeout": _CLOSING_SECONDS,
    "logger": _SILENT,
}


class EventLoop:
    """Runs on its own thread, to answer pings and turn strangers away while the main one counts."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # such as a stranger's reset connection
        threading.Thread(target=self._loop.run_forever, name="partree TLS", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine on the loop's thread, and wait for its result."""
        outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()  # after Ctrl-C

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)


async def send(connection: Connection, content: bytes | memoryview, peer: str) -> None:
    try:
        await connection.send(content)
    except ConnectionClosed as closed:
        raise _lost(closed, peer) from None


async def receive(connection: Connection, peer: str) -> bytes:
    try:
        return await connection.recv(decode=False)
    except ConnectionClosed as closed:
        raise _lost(closed, peer) from None


async def hang_up(connection: Connection, reason: str | None) -> None:
    """Close the connection. If there is a `reason`, the peer reports it as a failure."""
    text = (reason or "").encode(errors="replace")[:_MOST_REASON_BYTES].decode(errors="ignore")
    with suppress(TimeoutError):  # a peer that has stopped reading cannot be told
        async with asyncio.timeout(_CLOSING_SECONDS):
            await connection.close(CloseCode.NORMAL_CLOSURE if reason is None else REFUSED, text)
    connection.transport.abort()


def _lost(closed: ConnectionClosed, peer: str) -> ProtocolError:
    """Say why a connection has closed."""
    if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG and not closed.rcvd_then_sent:
        return ProtocolError(f"{peer} sent an oversized message")
    if closed.sent and closed.sent.code == CloseCode.PROTOCOL_ERROR and not closed.rcvd_then_sent:
        return ProtocolError(f"{peer} sent a malformed frame")
    if closed.rcvd and closed.rcvd.code == REFUSED:
        return ProtocolError(f"{peer} hung up: {printable(closed.rcvd.reason)}")
    if closed.sent and "keepalive" in closed.sent.reason:
        return ProtocolError(f"nothing from {peer} in time: see --timeout")
    return ProtocolError(f"lost the connection to {peer}")

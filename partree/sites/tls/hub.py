"""The coordinator's end of the connections.

It listens until every agreed site has connected. Then it sends to them all, and hears from them
all.
"""

import asyncio
import errno
import ssl
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import NDArray
from websockets.asyncio.server import ServerConnection, serve

from partree.comm.star import Star
from partree.comm.transport import Array
from partree.errors import InputError, ProtocolError, printable
from partree.sites.agreement import COORDINATOR, Address, Agreement
from partree.sites.questions import MOST_ANSWER_WORDS
from partree.sites.tls import handshake, sockets
from partree.sites.tls.identity import Identity
from partree.sites.tls.masks import SignedKey, is_genuine
from partree.version import VERSION

Result = TypeVar("Result")

_MOST_REFUSALS_SHOWN = 50


class Hub(Star):
    """The coordinator's transport. `say` is told who comes and goes, and who is refused."""

    _audit = None

    def __init__(
        self, agreement: Agreement, identity: Identity, timeout: float, say: Callable[[str], None]
    ) -> None:
        super().__init__(0, 1 + len(agreement.sites), "none", COORDINATOR)
        self.run = uuid.uuid4().hex
        self._agreement, self._identity, self._timeout = agreement, identity, timeout
        self._say = say
        self._connections: dict[str, ServerConnection] = {}
        self._refusals: set[str] = set()
        self._has_started = False  # after which no site is admitted
        self._all_are_here = asyncio.Event()
        self._loop = sockets.EventLoop()

    def start(self, address: Address) -> None:
        """Wait for all the sites, and relay their keys."""
        self._loop.run(self._wait_for_sites(address))
        self._tell_all(msgspec.msgpack.encode(handshake.Start(self.run)))
        if self._agreement.masks:
            keys = {n: handshake.decode(c, SignedKey, n) for n, c in self._hear_all().items()}
            for name, signed in keys.items():
                if not is_genuine(signed, name, self.run, self._agreement):
                    raise ProtocolError(f"{name} sent a key with a wrong signature")
            self._tell_all(msgspec.msgpack.encode(handshake.RelayedKeys(keys)))

    def abort(self, message: str, status: int) -> None:
        self.close(message)

    def close(self, reason: str | None = None) -> None:
        async def hang_up() -> None:
            self._has_started = True
            await asyncio.gather(*(sockets.hang_up(c, reason) for c in self._connections.values()))

        self._loop.run(hang_up())
        self._loop.stop()

    def _send(self, items: NDArray[Any]) -> int:
        self._tell_all(items.tobytes())
        return 8 + items.nbytes  # the meter counts 8 for a message's length

    def _receive(self, like: Array) -> list[Array]:
        """Hear every site's answer. Each must be as long as `like`, the coordinator's own zeros."""
        answers = self._hear_all()
        for name, content in answers.items():
            if len(content) != like.nbytes:
                raise ProtocolError(
                    f"{name} sent a malformed answer, of {len(content):,} bytes in place of "
                    f"{like.nbytes:,}"
                )
        return [cast(Array, np.frombuffer(content, "<i8")) for content in answers.values()]

    def _tell_all(self, content: bytes) -> None:
        self._with_all(lambda name, connection: sockets.send(connection, content, name))

    def _hear_all(self) -> dict[str, bytes]:
        return self._with_all(lambda name, connection: sockets.receive(connection, name))

    def _with_all(
        self, step: Callable[[str, ServerConnection], Awaitable[Result]]
    ) -> dict[str, Result]:
        """Take the step with every site at once. The first failure, or the timeout, ends it."""

        async def take_steps() -> dict[str, Result]:
            pairs = sorted(self._connections.items())
            tasks = {name: asyncio.ensure_future(step(name, each)) for name, each in pairs}
            await asyncio.wait(
                tasks.values(), timeout=self._timeout, return_when=asyncio.FIRST_EXCEPTION
            )
            silent = [name for name, task in tasks.items() if task.cancel()]  # those not done
            results = {name: task.result() for name, task in tasks.items() if name not in silent}
            if silent:
                raise self._timeout_error(silent, "nothing from")
            return results

        return self._loop.run(take_steps())

    def _timeout_error(self, names: list[str], what: str) -> ProtocolError:
        return ProtocolError(f"{what} {' and '.join(names)} in {self._timeout:g} s: see --timeout")

    async def _wait_for_sites(self, address: Address) -> None:
        settings = {"ssl": self._context(), "max_size": 8 * MOST_ANSWER_WORDS, **sockets.SETTINGS}
        try:
            server = await serve(
                self._admit, *address, ping_interval=None, server_header=None, **settings
            )
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(
                    f"cannot listen on {address}: the port is in use. Stop the program that has "
                    "it, such as an earlier coordinator, or agree on another port"
                ) from None
            raise InputError(
                f"cannot listen on {address}: {error.strerror}. If the sites reach this host by "
                "another address than its own, pass --listen, as in 0.0.0.0:PORT"
            ) from None
        self._say(f"listening on {address}, for {', '.join(self._agreement.sites)}")
        try:
            await asyncio.wait_for(self._all_are_here.wait(), self._timeout)
        except TimeoutError:
            absent = [name for name in self._agreement.sites if name not in self._connections]
            raise self._timeout_error(absent, "no connection from") from None
        finally:
            server.server.close()  # nobody else is wanted, and the connections stay

    def _context(self) -> ssl.SSLContext:
        """Make a TLS context that trusts only the agreed sites, and reports failed handshakes."""
        refuse = self._report_refusal

        class Reporting(ssl.SSLObject):
            """Reports a failed handshake, which asyncio would drop in silence."""

            def do_handshake(self) -> None:
                try:
                    super().do_handshake()
                except ssl.SSLError as error:
                    if error.errno == ssl.SSL_ERROR_SSL:  # and not a wait for more bytes
                        refuse("a connection", _cause_of(error))
                    raise

        context = self._identity.tls_context(list(self._agreement.sites.values()), is_server=True)
        context.sslobject_class, context.num_tickets = Reporting, 0
        return context

    async def _admit(self, connection: ServerConnection) -> None:
        """Serve one connection: refuse it, or keep it as its site's until it closes.

        Until the run starts a site may connect again, which replaces its earlier connection.
        """
        shown = connection.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        name = next((n for n, each in self._agreement.sites.items() if each.der == shown), None)
        fault = await self._reason_to_refuse(name, connection)
        if fault or name is None:
            self._report_refusal(name or "a connection", fault or "")
            await sockets.hang_up(connection, f"it refused this site: {fault}")
            return
        earlier, self._connections[name] = self._connections.get(name), connection
        self._say(f"{name} has connected ({len(self._connections)} of {self.size - 1})")
        if len(self._connections) == self.size - 1:
            self._has_started = True
            self._all_are_here.set()
        if earlier:
            await sockets.hang_up(earlier, f"{name} has connected again, with the same key")
        await connection.wait_closed()
        if not self._has_started and self._connections.get(name) is connection:
            del self._connections[name]
            self._say(f"{name} has left, and may connect again")

    async def _reason_to_refuse(self, name: str | None, connection: ServerConnection) -> str | None:
        """Wait for the site's `Hello`, and return why it may not join, or None if it may."""
        if name is None:
            return "its certificate is not in the agreement"
        hello = None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(sockets.HANDSHAKE_SECONDS):
                    content = await sockets.receive(connection, name)
                hello = handshake.decode(content, handshake.Hello, name)
        except ProtocolError as error:
            return str(error)
        if hello is None:
            return "it said nothing"
        if hello.version != VERSION:
            return f"it has partree {printable(hello.version)}, and the coordinator {VERSION}"
        if hello.agreement != self._agreement.digest:
            return "it holds another agreement than the coordinator"
        return "the run has started" if self._has_started else None

    def _report_refusal(self, whom: str, cause: str) -> None:
        """Show each message once, and only so many, so that a stranger cannot fill the terminal."""
        message = f"refused {whom}: {cause}"
        if message not in self._refusals and len(self._refusals) < _MOST_REFUSALS_SHOWN:
            self._refusals.add(message)
            self._say(message)


def _cause_of(error: ssl.SSLError) -> str:
    """Say why a TLS handshake failed, as the end of a sentence about the connection."""
    if isinstance(error, ssl.SSLCertVerificationError):
        if "expired" in error.verify_message:
            return "its certificate has expired"
        return f"its certificate is not in the agreement ({error.verify_message})"
    reason = (error.reason or "unknown").lower().replace("_", " ")
    if "certificate" in reason and "alert" not in reason:
        return "it showed no certificate"
    if "alert" in reason:
        return f"it did not accept the coordinator's certificate ({reason})"
    return f"it does not speak TLS 1.3 ({reason})"

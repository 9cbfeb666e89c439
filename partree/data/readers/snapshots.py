"""Read a database as it was at one moment, in every pass and on every rank. It loads no driver.

Inside `one_snapshot`, all statements to a database go through one connection, in one transaction.
data/loading/dealing.py then makes that moment the same for all ranks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from partree.data.readers.locations import Database


class Session(ABC):
    """A read-only connection. Its transaction's snapshot is taken by the first statement."""

    @abstractmethod
    def cursor(self) -> AbstractContextManager[Any]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def offer_snapshot(self, is_first: bool) -> str:
        """Step 1 of 3 in sharing a snapshot: return a token for it.

        Only the first rank's is used.
        """

    @abstractmethod
    def take_snapshot(self, offered: str) -> None:
        """Step 2, once all ranks have done step 1: take a snapshot, given the first's token."""

    def confirm_snapshot(self) -> None:
        """Step 3, once all ranks have done step 2: raise if their snapshots may differ."""
        return


@dataclass
class _Scope:
    closer: ExitStack
    sessions: dict[str, Session] = field(default_factory=dict)  # by URI


_scope: ContextVar[_Scope | None] = ContextVar("snapshots", default=None)


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Keep one session for each database until the block, or the decorated function, ends.

    The end releases the databases' locks, even after an error.
    """
    with ExitStack() as closer:
        closer.callback(_scope.reset, _scope.set(_Scope(closer)))
        yield


@contextmanager
def session_for(location: Database, connect: Callable[[Database], Session]) -> Iterator[Session]:
    """Give the session of the enclosing `one_snapshot`, or else one that lasts for this block."""
    with ExitStack() as closer:
        scope = _scope.get() or _Scope(closer)
        if location.uri not in scope.sessions:
            scope.sessions[location.uri] = connect(location)
            scope.closer.callback(scope.sessions[location.uri].close)
        yield scope.sessions[location.uri]

"""Read-only connections to SQLite and PostgreSQL, through ADBC, and how ranks get one snapshot."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import adbc_driver_manager as adbc
import pyarrow as pa

from partree.data.readers.locations import Database
from partree.data.readers.snapshots import Session
from partree.errors import InputError

_WAIT_FOR_A_WRITER_MS = 5000


def connect(location: Database) -> Session:
    return _SqliteSession(location) if location.file else _PostgresSession(location)


class _AdbcSession(Session):
    """What the sessions of both drivers share. Drivers' errors become InputErrors."""

    def __init__(self, location: Database) -> None:
        self._location = location
        self._open = ExitStack()
        self._cursors: set[Any] = set()  # an error may leave a stream half read
        try:
            with self._naming_errors():
                self._connection = self._open.enter_context(self._connect())
            self._set_up()
        except InputError:
            self.close()
            raise

    @abstractmethod
    def _connect(self) -> Any:
        """Open a DB-API connection. Its autocommit must be off, as it is by default in ADBC."""

    @abstractmethod
    def _set_up(self) -> None: ...

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        with self._naming_errors(), self._connection.cursor() as cursor:
            self._cursors.add(cursor)
            try:
                yield cursor
            finally:
                self._cursors.remove(cursor)

    def close(self) -> None:
        with suppress(adbc.Error), self._open:  # nothing was written, so nothing can be lost
            for cursor in list(self._cursors):
                cursor.close()

    def _run(self, statement: str) -> None:
        with self.cursor() as cursor:
            cursor.execute(statement)

    def _value(self, statement: str) -> Any:
        """Run a statement, and return the first cell of its result."""
        with self.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetch_arrow_table()[0][0].as_py()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (adbc.Error, OSError, pa.ArrowException) as error:
            reason = " ".join(str(error).partition("\nQuery")[0].partition("\nquery")[0].split())
            raise InputError(f"cannot read {self._location}: {reason[:400]}") from None


class _SqliteSession(_AdbcSession):
    """SQLite cannot pass a snapshot on, so each rank takes its own and checks for commits.

    A second connection on every rank watches from before the first snapshot until after the last.
    """

    def _connect(self) -> Any:
        from adbc_driver_sqlite import dbapi

        assert self._location.file
        return dbapi.connect(f"{self._location.file.absolute().as_uri()}?mode=ro")

    def _set_up(self) -> None:
        self._value(f"PRAGMA busy_timeout = {_WAIT_FOR_A_WRITER_MS}")

    def offer_snapshot(self, is_first: bool) -> str:
        self._watcher = _SqliteSession(self._location)
        self._open.callback(self._watcher.close)
        self._version = self._watcher._latest_version()
        return ""

    def take_snapshot(self, offered: str) -> None:
        self._value("SELECT count(*) FROM sqlite_master")

    def confirm_snapshot(self) -> None:
        # Without a write-ahead log, no writer can commit once any rank holds its read lock.
        has_log = self._value("PRAGMA journal_mode") == "wal"
        if has_log and self._watcher._latest_version() != self._version:
            raise InputError(
                f"{self._location.file} was written to while the ranks opened it, so they may see "
                "different rows. Run this again, or on one rank, or on a copy"
            )

    def _latest_version(self) -> int:
        """Return a number that changes when another connection commits."""
        version = self._value("PRAGMA data_version")
        with self._naming_errors():
            self._connection.rollback()
        return int(version)


class _PostgresSession(_AdbcSession):
    """The first rank exports its snapshot, and the others import it."""

    def _connect(self) -> Any:
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self._location.uri)

    def _set_up(self) -> None:
        self._run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # The driver takes all text for UTF-8, and the server would send its own encoding.
        self._run("SET LOCAL client_encoding = 'UTF8'")
        # A rank may wait long for the others between its statements.
        self._run("SET LOCAL idle_in_transaction_session_timeout = 0")
        # Each would let the rows come in another order, by rank or by the columns wanted.
        self._run("SET LOCAL synchronize_seqscans = off")
        self._run("SET LOCAL max_parallel_workers_per_gather = 0")
        self._run("SET LOCAL enable_indexonlyscan = off")

    def offer_snapshot(self, is_first: bool) -> str:
        self._is_first = is_first
        return str(self._value("SELECT pg_export_snapshot()")) if is_first else ""

    def take_snapshot(self, offered: str) -> None:
        if self._is_first:
            return
        try:
            self._run("SET TRANSACTION SNAPSHOT '{}'".format(offered.replace("'", "''")))
        except InputError as error:
            raise InputError(
                f"{error}. Ranks that are given one URI must all reach the same server"
            ) from None

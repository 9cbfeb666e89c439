"""Refuse a file that changes while it is read.

A file is read in several passes, and a later pass relies on what an earlier one found: the header,
the number of rows, and each column's kind.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from partree.data.source import Batch, Extent, Source, Wrapper
from partree.errors import InputError


class Stamp:
    """A file's inode, size and mtime when it was first seen.

    The ctime is left out, since chmod and backups change it too.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.is_file():
            raise InputError(f"{path} is not a regular file: the data is read more than once")
        try:
            self._first = self._take()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    def check(self) -> None:
        """Raise an InputError if the file has changed."""
        try:
            is_same = self._take() == self._first
        except FileNotFoundError:
            is_same = False
        except OSError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from None
        if not is_same:
            raise InputError(
                f"{self._path} changed while it was read. Wait until nothing writes to it, or "
                "use a copy"
            ) from None

    @contextmanager
    def checked_after(self) -> Iterator[None]:
        """Check the file after the block, even if that fails, since a change would be the cause."""
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()

    def _take(self) -> tuple[int, int, int]:
        # Opening makes NFS ask its server. A plain stat may give what it cached a minute ago.
        with self._path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
        return status.st_ino, status.st_size, status.st_mtime_ns


class WatchedFile(Wrapper):
    """Wraps a file's reader, and checks the file's stamp before it passes on anything."""

    def __init__(self, reader: Source, stamp: Stamp) -> None:
        super().__init__(reader)
        self._stamp = stamp

    def extent(self) -> Extent:
        with self._stamp.checked_after():
            return self._inner.extent()

    def count_rows(self) -> int:
        with self._stamp.checked_after():
            return self._inner.count_rows()

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        with self._stamp.checked_after():
            for batch in self._inner.batches(columns, start, stop):
                self._stamp.check()
                yield batch

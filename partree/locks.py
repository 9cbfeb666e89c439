"""Locks on files. The system drops one when its process ends, however that happens."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def locked_file(path: Path, wait: bool = True) -> Iterator[BinaryIO]:
    """Create or open `path`, and hold its lock. The file is removed at the end of the block.

    Raises BlockingIOError if it is locked already, unless told to wait. On a file system with no
    locks, such as Lustre mounted without `flock`, the block runs unguarded.
    """
    while True:
        with open(path, "wb", opener=_open_unless_link) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise
            except OSError:
                pass
            if not _still_names(path, file):  # its last holder removed it before we had the lock
                continue
            try:
                yield file
            finally:
                path.unlink(missing_ok=True)
            return


def remove_if_abandoned(path: Path) -> None:
    """Remove a file of `locked_file`, if its process is known to have ended."""
    with suppress(OSError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        path.unlink()


def _open_unless_link(path: str, flags: int) -> int:
    """Refuse a symbolic link, since opening it would empty the file that it points at."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)


def _still_names(path: Path, file: BinaryIO) -> bool:
    """Return whether `path` is still the name of this open file."""
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False

"""Standard streams whose reader may go away, as `head` or a closed terminal does."""

import errno
import io
import os
import sys
from typing import Any, TextIO

_READER_IS_GONE = (errno.EPIPE, errno.EIO, errno.EBADF, errno.ECONNRESET)


def prepare_streams() -> None:
    """Stand in for any closed standard stream, and make writes to standard error never fail."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            setattr(sys, name, _stand_in_for_closed(descriptor))
    sys.stderr = _dropping(sys.stderr, tuple(errno.errorcode))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def let_output_go_unread() -> None:
    """Ignore a lost reader of standard output, for a command whose real result is a file."""
    sys.stdout = _dropping(sys.stdout, _READER_IS_GONE)


def finish_output() -> None:
    """Flush standard output, so that a failure is raised here.

    At exit, Python would print it raw, with status 120.
    """
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what is still in the buffer
        raise


def _stand_in_for_closed(descriptor: int) -> TextIO:
    """Take a closed stream's descriptor, so that no file of ours gets it. Writes still fail."""
    stand_in = os.open(os.devnull, os.O_RDONLY)  # the lowest free number
    os.set_inheritable(stand_in, True)
    return os.fdopen(stand_in, "w" if descriptor else "r", closefd=False)


def _dropping(stream: TextIO, ignored: tuple[int, ...]) -> TextIO:
    """Wrap a stream so that it drops any write that fails with one of these error numbers."""
    try:
        file = _DroppingFile(stream.fileno(), ignored)
    except io.UnsupportedOperation:  # a caller's stream in memory
        return stream
    buffered = io.BufferedWriter(file)
    return io.TextIOWrapper(buffered, stream.encoding, "backslashreplace", line_buffering=True)


class _DroppingFile(io.FileIO):
    """A write that fails with one of the `ignored` error numbers counts as done."""

    def __init__(self, descriptor: int, ignored: tuple[int, ...]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._ignored = ignored

    def write(self, content: Any, /) -> int:
        try:
            return os.write(self.fileno(), content)
        except OSError as error:
            if error.errno not in self._ignored:
                raise
            return len(content)

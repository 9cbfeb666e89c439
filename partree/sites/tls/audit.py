"""A site's own record of a run: a line of JSON for each message, written before it is sent."""

import datetime
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.errors import InputError
from partree.outputs import is_stream


class Audit:
    """Appends to the file at `path`, so earlier runs stay in it. With no path it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self.run: str | None = None  # until the coordinator has named it
        self._path, self._file = path, None
        if path is not None:
            try:
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                self._file = os.fdopen(os.open(path, flags, 0o600), "ab")
                if not is_stream(path):
                    os.fchmod(self._file.fileno(), 0o600)  # it has the counts, with no masks
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from None

    def received(self, message: msgspec.Struct) -> None:
        self._write("received", type(message).__name__, content=msgspec.structs.asdict(message))

    def sent(self, message: msgspec.Struct, size: int) -> None:
        self._write("sent", type(message).__name__, bytes=size, content=message)

    def answered(
        self,
        question: str,
        level: int | None,
        words: NDArray[np.int64],
        masked: NDArray[np.int64] | None,
    ) -> None:
        """Record an answer's plain `words`, and the `masked` ones that go in their place."""
        if self._file:
            shown = None if masked is None else masked.view(np.uint64).tolist()
            details = {"level": level, "bytes": words.nbytes, "content": words.tolist()}
            self._write("sent", question, **details, masked=shown)

    def hung_up(self, reason: str) -> None:
        self._write("sent", "HangUp", content={"reason": reason})

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # only a line that `_write` has already failed on is left
                self._file.close()

    def _write(self, direction: str, kind: str, **details: Any) -> None:
        if self._file:
            now = datetime.datetime.now(datetime.UTC)
            entry = {"time": now, "run": self.run, "direction": direction, "kind": kind}
            try:
                self._file.write(msgspec.json.encode(entry | details) + b"\n")
                self._file.flush()
            except OSError as error:
                raise InputError(f"cannot write {self._path}: {error.strerror}") from None

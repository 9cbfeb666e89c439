"""Output files that appear whole or not at all.

An output is first written as a *draft*: a hidden, locked file in the same folder, which is then
renamed. A *stream* is a pipe or a device, which is written to directly.
"""

import errno
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from partree.errors import InputError
from partree.locks import locked_file, remove_if_abandoned


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that cannot be written or is one of the `inputs`, before any work."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if is_stream(path):
        return
    refuse_overwriting(path, inputs)
    try:
        with _new_draft(path) as draft:
            draft.write(bytes(4096))  # an empty file would fit on a full disk
            draft.flush()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def refuse_overwriting(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"cannot write {path}: it is also an input")


def refuse_sharing(outputs: list[Path]) -> None:
    """Refuse a run in which two outputs are the same file."""
    resolved = [path.resolve() for path in outputs]
    for path in outputs:
        if resolved.count(path.resolve()) > 1:
            raise InputError(f"two of this run's files would both be written to {path}")


@contextmanager
def replacing(path: Path, staged_as: Path | None = None) -> Iterator[BinaryIO]:
    """Yield an open draft, which takes the place of `path` if the block succeeds.

    With `staged_as` the draft gets that name, and the caller moves it to `path` later.
    """
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    try:
        with _new_draft(path) as draft:
            if path.exists():  # first, so that a private file's draft is private too
                shutil.copymode(path, draft.name)
            # A writer may close what it is given, and that must not drop the draft's lock.
            with os.fdopen(os.dup(draft.fileno()), "wb") as file:
                yield file
            os.fsync(draft.fileno())
            move_into_place(Path(draft.name), staged_as or path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """Yield a new, hidden folder beside `path`, and remove it and its content after the block.

    A folder cannot be locked, so a draft file of the same stem shows that it is in use.
    """
    with _new_draft(path) as lock:
        for other in find_hidden_beside(path, "*.parts"):
            if not other.with_suffix(".draft").exists():  # a killed process left it
                shutil.rmtree(other, ignore_errors=True)
        folder = Path(lock.name).with_suffix(".parts")
        try:
            folder.mkdir()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def move_into_place(finished: Path, path: Path) -> None:
    """Rename, and sync the folder, so that a power cut cannot undo this and keep a later rename."""
    target = finished.replace(path.resolve())
    with suppress(OSError):  # not every folder can be read, or synced
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def state_path(model: Path) -> Path:
    """Return MODEL.state, the file in which BOAT keeps what an update of the model needs."""
    return model.with_name(f"{model.name}.state")


def hidden_beside(path: Path, ending: str) -> Path:
    """Return the path of a hidden working file for `path`, with a name that is always short."""
    path = path.resolve()
    return path.with_name(f".partree-{zlib.crc32(os.fsencode(path.name)):08x}-{ending}")


def find_hidden_beside(path: Path, pattern: str) -> list[Path]:
    """Find the working files of `path` whose endings match a glob."""
    wanted = hidden_beside(path, pattern)
    return list(wanted.parent.glob(wanted.name))


@contextmanager
def claiming(path: Path, purpose: str, refusal: str | None = None) -> Iterator[None]:
    """Hold a lock, so that only one job at a time uses `path` for this purpose.

    A second job gets an InputError with the message `refusal`. If that is None, it waits.
    """
    with ExitStack() as stack:
        try:
            if not is_stream(path):
                lock = hidden_beside(path, f"{purpose}.lock")
                stack.enter_context(locked_file(lock, wait=refusal is None))
        except BlockingIOError:
            raise InputError(str(refusal)) from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        yield


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device, or a name such as /dev/stdout."""
    is_descriptor = re.fullmatch(r"/dev/(std(out|err)|fd/\d+)", str(path))
    return path.is_fifo() or path.is_char_device() or bool(is_descriptor)


@contextmanager
def _new_draft(path: Path) -> Iterator[BinaryIO]:
    """Yield a new draft for `path`, after removing any that killed processes left.

    A draft is locked while it is in use, which is how those are told apart.
    """
    with ExitStack() as stack:
        try:
            for draft in find_hidden_beside(path, "*.draft"):
                remove_if_abandoned(draft)
            own = stack.enter_context(locked_file(hidden_beside(path, f"{uuid.uuid4().hex}.draft")))
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        yield own

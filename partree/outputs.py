"""Output files that appear whole or not at all."""

import errno
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from partree.errors import InputError


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output path before the work that it would waste, or the input it would replace."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if _is_stream(path):
        return
    refuse_overwriting(path, inputs)
    draft = _create_draft(path)
    try:
        draft.write_bytes(bytes(4096))  # an empty file would fit on a full disk
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink()


def refuse_overwriting(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"cannot write {path}: it is also an input")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield an open draft, which takes the place of `path` if the block succeeds."""
    if _is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    draft = _create_draft(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def state_path(model: Path) -> Path:
    """Where the state of a model that can be updated is kept."""
    return model.with_name(f"{model.name}.state")


def remove_drafts(path: Path) -> None:
    """Those that a killed process left of this file."""
    for draft in path.resolve().parent.glob(f"{_draft_prefix(path)}*.draft"):
        draft.unlink(missing_ok=True)


def _draft_prefix(path: Path) -> str:
    return f".partree-{zlib.crc32(os.fsencode(path.resolve().name)):08x}-"


def _is_stream(path: Path) -> bool:
    """Pipes and devices are added to, never replaced. So is the file behind /dev/stdout."""
    is_descriptor = re.fullmatch(r"/dev/(std(out|err)|fd/\d+)", str(path))
    return path.is_fifo() or path.is_char_device() or bool(is_descriptor)


def _create_draft(path: Path) -> Path:
    draft = path.resolve().with_name(f"{_draft_prefix(path)}{uuid.uuid4().hex}.draft")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return draft

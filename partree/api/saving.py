"""Write a model's file and its state, so that a crash leaves both old or both new.

No system call renames two files, so the model's rename decides for both:

1. The new state is staged under a hidden name, which has a digest of the new model's file.
2. The model is replaced.
3. The staged state is moved to MODEL.state.

A staged state counts only while the model's file has that digest. So after a crash between 2 and
3, `find_state` gives the staged one, and the next save finishes the move.
"""

import hashlib
from pathlib import Path

import msgspec

from partree.errors import warn
from partree.outputs import (
    claiming,
    find_hidden_beside,
    hidden_beside,
    is_stream,
    move_into_place,
    replacing,
    state_path,
    write_bytes,
)


def save_model(path: Path, model: bytes, state: bytes | None) -> None:
    """Write a model's file, and BOAT's `state` beside it if there is one."""
    if is_stream(path):
        write_bytes(path, model)
        if state:
            warn(f"{path} is not a regular file, so no state is kept beside it")
        return
    with claiming(path, "save"):
        _settle_staged_states(path)
        strands_state = not state and _would_strand_state(path, model)
        try:
            if state:
                with replacing(state_path(path), staged_as=_staged_path(path, model)) as file:
                    file.write(state)
            write_bytes(path, model)
        finally:
            _settle_staged_states(path)
    if strands_state:
        warn(
            f"{state_path(path)} belongs to the model that {path} held before. It has training "
            "rows in it, so delete it unless you kept that model"
        )


def find_state(path: Path) -> Path:
    """Return the path of the state of the model at `path`. That file may not exist."""
    if _staged_paths(path) and path.is_file():
        staged = _staged_path(path, path.read_bytes())
        if staged.exists():
            return staged
    return state_path(path)


def _staged_path(path: Path, model: bytes) -> Path:
    return hidden_beside(state_path(path), f"{hashlib.sha256(model).hexdigest()[:32]}.staged")


def _staged_paths(path: Path) -> list[Path]:
    return find_hidden_beside(state_path(path), "*.staged")


def _settle_staged_states(path: Path) -> None:
    """Move the staged state of the model now at `path` into place, and remove any other."""
    current = find_state(path)
    for staged in _staged_paths(path):
        if staged == current:
            move_into_place(staged, state_path(path))
        else:
            staged.unlink()


class _StateOption(msgspec.Struct):
    keep_state: bool = False


class _Owner(msgspec.Struct):
    """The parts of a model's file that tie it to a state."""

    hash: str
    options: _StateOption


def _would_strand_state(path: Path, model: bytes) -> bool:
    """Return whether writing `model` to `path` would leave another model's state beside it.

    A model that is loaded and saved again has no state in memory, yet the one on disk is still its
    own.
    """
    try:
        if not state_path(path).exists():
            return False
        old, new = (msgspec.json.decode(each, type=_Owner) for each in (path.read_bytes(), model))
    except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return old.options.keep_state and old != new

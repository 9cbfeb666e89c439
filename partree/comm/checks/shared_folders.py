"""Find out which hosts share a folder: each writes a file there, and looks for the others'."""

import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from partree.comm.communicator import Communicator


class FolderView(msgspec.Struct, frozen=True):
    """What one rank found in a folder."""

    first_writer: int | None  # the lowest rank whose file it sees: ranks that share agree on it
    write_error: str | None


def view_folders(folders: dict[str, Path], comm: Communicator) -> dict[str, FolderView]:
    """Collective. Write a file in each folder, and report whose files this rank sees there.

    Ranks match folders by key, since their paths may differ. A rank that need not look passes none.
    """
    job = comm.broadcast_message(uuid.uuid4().hex, str)
    # Two keys may be one folder on some hosts only, so each key has its own files.
    prefixes = {key: f".partree-{uuid.uuid5(uuid.UUID(job), key).hex}-" for key in folders}
    errors = {}
    with ExitStack() as written:
        # Rank 0 writes first. An NFS client drops its cached list of a folder when it writes there
        # itself, so the others are then sure to see that file.
        for is_our_turn in (comm.rank == 0, comm.rank > 0):
            for key, folder in folders.items() if is_our_turn else ():
                file = folder / f"{prefixes[key]}{comm.rank}"
                try:
                    file.touch(exist_ok=False)
                    written.callback(file.unlink, missing_ok=True)
                except OSError as error:
                    errors[key] = error.strerror
            comm.barrier()
        views = {
            key: FolderView(_first_writer(folder, prefixes[key]), errors.get(key))
            for key, folder in folders.items()
        }
        comm.barrier()  # no file goes before all have looked
    return views


def _first_writer(folder: Path, prefix: str) -> int | None:
    """Return the lowest rank that has a file in the folder, or None."""
    with suppress(OSError):
        ranks = (int(file.name.removeprefix(prefix)) for file in folder.glob(f"{prefix}*"))
        return min(ranks, default=None)
    return None

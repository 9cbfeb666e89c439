"""Check that equal paths lead all ranks to the same data, and different paths to different data.

A path may lead to another file on each host, or from each working folder. Copies of one file are as
good as a shared file. Different files are not: each rank would read only a block of its own.

A rank's *view* is a digest of its host's name and its files' inodes. Ranks with the same view open
the very same files. Across views, files are compared by a sample of their bytes.
"""

import hashlib
import platform
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from partree.comm.communicator import Communicator
from partree.data.readers.files import Location, find_files, path_of
from partree.data.readers.locations import Database
from partree.errors import InputError, warn

_SAMPLE_BYTES = 2**24  # shared among all the files
_LOCAL_SAMPLE_BYTES = 2**20  # to notice copies, among files that should differ
_MOST_BLOCKS = 128  # of one file
_LEAST_BLOCKS = 3  # its start, middle and end
_LEAST_BLOCK_BYTES = 2**12

# What to do about different files at one path.
TRAINING_ADVICE = (
    "To train on each host's own rows, pass --local-files. Or give each rank a different path, as "
    "in 'mpirun -n 1 partree train a.csv ... : -n 1 partree train b.csv ...', or in Python its own "
    "path or table, with comm="
)
PREDICTION_ADVICE = (
    "Rows to predict or score must be the same for every rank: put them in a folder that all hosts "
    "share, or the same copy on each host"
)


def all_agree(value: object, comm: Communicator) -> bool:
    """Collective. Return whether the value has the same repr on every rank."""
    return len(set(comm.allgather_messages(_digest_of(value), str))) == 1


def refuse_different_files(
    paths: Sequence[str], found: Sequence[Location], comm: Communicator, advice: str
) -> None:
    """Collective. Refuse files that differ between ranks. This rank `found` them at `paths`."""
    if not all_agree(list(map(str, found)), comm):
        raise _different_files(", ".join(paths), advice)
    files = _files_among(found)
    if not files:
        return
    # Ranks with one view open the very same files, so the first of them reads for all.
    with comm.sharing_input_errors():
        view = _view_of(path for path, _ in files)
    views = comm.allgather_messages(view, str)
    if len(set(views)) == 1:
        return
    digests = []
    with comm.sharing_input_errors():
        if views.index(view) == comm.rank:
            digests = _digests_of(files)
    of_rank_0 = comm.broadcast_message(digests, list[bytes])
    with comm.sharing_input_errors():
        for place, digest in enumerate(digests):
            if digest != of_rank_0[place]:
                raise _different_files(str(files[place][0]), advice)


def ranks_with_these_files(found: Sequence[Location], comm: Communicator) -> list[int]:
    """Collective. Return the ranks that have this rank's view, itself included.

    This is for --local-files. It warns if two hosts seem to have copies of one file.
    """
    with comm.sharing_input_errors():
        for each in found:
            if isinstance(each, Database):
                raise InputError(f"--local-files shares out files, and {each} is a database")
        files = [path for each in found if (path := path_of(each))]
        view = _view_of(files)
    views = comm.allgather_messages(view, str)
    digests = []
    with comm.sharing_input_errors():
        if views.index(view) == comm.rank and len(set(views)) > 1:
            sample_bytes = _LOCAL_SAMPLE_BYTES // len(files)
            digests = [(_digest_of_file(file, sample_bytes), ascii(str(file))) for file in files]
    by_rank = comm.gather_messages(digests, list[tuple[bytes, str]])
    if repeat := _first_repeat(map(dict, by_rank)):
        warn(
            f"the hosts of ranks {repeat[0]} and {repeat[1]} seem to have the same {repeat[2]}, so "
            "its rows count twice. Without --local-files, all ranks share one copy"
        )
    return [rank for rank, other in enumerate(views) if other == view]


def warn_of_repeated_files(own_paths: list[str], comm: Communicator) -> None:
    """Collective. Warn if two ranks that each read all of their own paths name the same file."""
    own = {}
    with comm.sharing_input_errors():
        for each in find_files(own_paths) if own_paths else ():
            if path := path_of(each):
                part = (each.table, each.query) if isinstance(each, Database) else None
                own[_digest_of((platform.node(), _inode(path), part))] = ascii(str(path))
    if repeat := _first_repeat(comm.gather_messages(own, dict[str, str])):
        warn(
            f"ranks {repeat[0]} and {repeat[1]} both read all of {repeat[2]}, so its rows count "
            "twice. Ranks share out files only if all are given the same paths"
        )


def _first_repeat(by_rank: Iterable[Mapping[Any, str]]) -> tuple[int, int, str] | None:
    """Find two ranks that have the same file, and return them with its name.

    Each rank's mapping is from a file's identity to its name.
    """
    first_readers: dict[Hashable, int] = {}
    for rank, names in enumerate(by_rank):
        for identity, name in names.items():
            if (first := first_readers.setdefault(identity, rank)) != rank:
                return first, rank, name
    return None


def digest_of_files(found: Sequence[Location]) -> str:
    """Digest the files' names and a sample of their bytes. Copies on other hosts give the same."""
    return _digest_of((list(map(str, found)), _digests_of(_files_among(found))))


def _files_among(found: Sequence[Location]) -> list[tuple[Path, bool]]:
    """Return each file's path, and whether it is an SQLite database."""
    return [(path, isinstance(each, Database)) for each in found if (path := path_of(each))]


def sampled_blocks(size: int, sample_bytes: int) -> list[tuple[int, int]]:
    """Return (offset, length) of evenly spaced blocks, from a file's first byte to its last."""
    count = min(max(sample_bytes // _LEAST_BLOCK_BYTES, _LEAST_BLOCKS), _MOST_BLOCKS)
    length = max(sample_bytes // count, _LEAST_BLOCK_BYTES)
    if size <= max(sample_bytes, count * length):
        return [(0, size)]
    return [((size - length) * block // (count - 1), length) for block in range(count)]


def _digests_of(files: list[tuple[Path, bool]]) -> list[bytes]:
    """Digest each file of `_files_among`, with an equal part of the sample for each."""
    return [
        _digest_of_file(path, _SAMPLE_BYTES // len(files), is_sqlite=is_sqlite)
        for path, is_sqlite in files
    ]


def _digest_of_file(path: Path, sample_bytes: int, is_sqlite: bool = False) -> bytes:
    # SQLite may keep its latest rows in a log beside the file. An empty log is the same as none.
    log = Path(f"{path.resolve()}-wal")
    digest = hashlib.sha256()
    try:
        for part in [path, log] if is_sqlite and log.exists() else [path]:
            if size := part.stat().st_size:
                digest.update(size.to_bytes(8, "little"))
            with part.open("rb") as file:
                for offset, length in sampled_blocks(size, sample_bytes):
                    file.seek(offset)
                    digest.update(file.read(length))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return digest.digest()


def _view_of(files: Iterable[Path]) -> str:
    return _digest_of((platform.node(), list(map(_inode, files))))


def _inode(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return status.st_dev, status.st_ino


def _digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _different_files(where: str, advice: str) -> InputError:
    return InputError(f"the ranks see different files at {where}. {advice}")

"""Which rows each rank reads, and the column names that all agree on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.files import as_paths, find_files, open_file
from partree.data.frames import Frame
from partree.data.schema import fold, match_names
from partree.data.source import Piece, Source
from partree.errors import InputError
from partree.options import MAX_ROWS, Options

Run = tuple[Source, int, int | None]


@dataclass(frozen=True)
class Share:
    """This rank's pieces of the table. Names are spelt as the table's first source has them."""

    pieces: list[Piece]
    attributes: list[str]
    target: str
    marked_categorical: set[str]


@dataclass(frozen=True)
class FirstRows:
    """The start of some files, as data to train on."""

    paths: list[str]
    rows: int


def open_share(data: object, options: Options, comm: Communicator) -> Share:
    """Collective. Paths or a source that all ranks pass are dealt out in blocks of equal size.

    Anything else, such as a frame, is the passing rank's own.
    """
    paths = as_paths(data)
    names_same_files = _all_agree(paths, comm) and paths is not None
    if isinstance(data, Source):
        runs = _deal([data], [data.count_rows()], comm)
    elif isinstance(data, FirstRows):
        runs = _deal_files(data.paths, options, comm, data.rows)
    elif paths is not None and names_same_files and comm.size > 1:
        runs = _deal_files(paths, options, comm)
    else:
        with comm.sharing_input_errors():
            runs = [(source, 0, None) for source in _own_sources(data, paths, options, comm)]

    first = (runs[0][0].name, runs[0][0].columns) if comm.rank == 0 else None
    first_name, columns = comm.broadcast_message(first, tuple[str, list[str]])
    (target,) = match_names([options.target], columns, first_name)
    ignored = match_names(split_names(options.ignore, columns), columns, first_name)
    marked = match_names(split_names(options.categorical, columns), columns, first_name)
    if target in ignored:
        raise InputError(f"{target!r} is the target, so it cannot be ignored")
    left_out = {target, *ignored}
    attributes = [name for name in columns if name not in left_out]
    if not attributes:
        raise InputError(f"{first_name} has no column to learn from, beside the target {target!r}")

    with comm.sharing_input_errors():
        pieces = [
            Piece(
                source, _own_names(source, [*attributes, target], ignored, first_name), start, stop
            )
            for source, start, stop in runs
        ]
    return Share(pieces, attributes, target, set(marked))


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"the data has {rows:,} rows, and the limit is {MAX_ROWS:,}")


def _own_sources(
    data: object, paths: list[str] | None, options: Options, comm: Communicator
) -> list[Source]:
    if paths is None:
        return [Frame(data, f"the table of rank {comm.rank}" if comm.size > 1 else "the table")]
    sources = [open_file(file, [options.target]) for file in find_files(paths)]
    check_row_count(sum(source.count_rows() for source in sources if not source.is_text))
    return sources


def _deal_files(
    paths: list[str], options: Options, comm: Communicator, rows: int | None = None
) -> list[Run]:
    with comm.sharing_input_errors():
        files = find_files(paths)
    if not _all_agree([(str(file), file.stat().st_size) for file in files], comm):
        raise InputError(f"the ranks see different files at {', '.join(paths)}")
    with comm.sharing_input_errors():
        sources = [open_file(file, [options.target]) for file in files[comm.rank :: comm.size]]
        counted = [source.count_rows() for source in sources]
    by_rank = comm.allgather_messages(counted, list[int])
    counts = [by_rank[i % comm.size][i // comm.size] for i in range(len(files))]
    if rows is not None:
        if rows > sum(counts):
            raise InputError(f"{rows:,} rows were asked for, and the data has {sum(counts):,}")
        counts = np.diff(starts_of(counts).clip(max=rows)).tolist()
    with comm.sharing_input_errors():
        return [
            (open_file(files[index], [options.target]), start, stop)
            for index, start, stop in _windows(counts, comm)
        ]


def _deal(sources: list[Source], counts: list[int], comm: Communicator) -> list[Run]:
    return [(sources[index], start, stop) for index, start, stop in _windows(counts, comm)]


def _windows(counts: Sequence[int], comm: Communicator) -> list[tuple[int, int, int]]:
    """(source, start, stop) for this rank's block. Rank 0 also checks each source with no rows."""
    check_row_count(sum(counts))
    low, high = even_blocks(sum(counts), comm.size)[comm.rank : comm.rank + 2].tolist()
    windows = []
    for index, offset in enumerate(starts_of(counts)[:-1].tolist()):
        start, stop = max(low - offset, 0), min(high - offset, counts[index])
        if start < stop:
            windows.append((index, start, stop))
        elif comm.rank == 0 and (index == 0 or counts[index] == 0):
            windows.append((index, 0, 0))
    return windows


def _own_names(
    source: Source, columns: list[str], ignored: list[str], first_name: str
) -> dict[str, str]:
    own = match_names(columns, source.columns, source.name)
    known = {*own, *map(fold, ignored)}
    for name in source.columns:
        if name not in known and fold(name) not in known:
            raise InputError(f"{source.name} has a column {name!r} that {first_name} lacks")
    if len(set(own)) < len(own):
        raise InputError(f"{source.name} has fewer columns than {first_name}")
    return dict(zip(columns, own, strict=True))


def split_names(items: Sequence[str], columns: list[str]) -> list[str]:
    """An item may list several names with commas, unless it is a column's name as it stands."""
    lists = [[item] if item in columns else item.split(",") for item in items]
    return [name for names in lists for name in names if name.strip()]


def _all_agree(value: object, comm: Communicator) -> bool:
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()
    return len(set(comm.allgather_messages(digest, str))) == 1

"""Which rows each rank reads, and the column names that all agree on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.dialect import dialect_of
from partree.data.files import Location, as_paths, find_files, local_files, open_file
from partree.data.frames import Frame
from partree.data.locations import refuse_passwords
from partree.data.schema import fold, match_names
from partree.data.source import Piece, Source
from partree.errors import InputError, without_passwords
from partree.options import MAX_ROWS, Options

MAX_COLUMNS = 100_000

Run = tuple[Source, int, int | None]
Header = tuple[str, list[str]]  # a source's name and columns


@dataclass(frozen=True)
class Share:
    """This rank's pieces of the table. Names are spelt as the table's first source has them."""

    pieces: list[Piece]
    attributes: list[str]
    target: str
    marked_categorical: set[str]
    header: list[str]


@dataclass(frozen=True)
class FirstRows:
    """The start of some files, as data to train on."""

    paths: list[str]
    rows: int


class _Roles(msgspec.Struct):
    attributes: list[str]
    target: str
    marked_categorical: set[str]
    header: list[str]


def open_share(data: object, options: Options, comm: Communicator) -> Share:
    """Collective. Paths or a source that all ranks pass are dealt out in blocks of equal size.

    Anything else, such as a frame or a site's data, is the passing rank's own. A coordinator has
    none.
    """
    runs = None if comm.site else _dealt_runs(data, options, comm)

    def list_columns() -> list[Header]:
        nonlocal runs
        if runs is None:
            runs = [(source, 0, None) for source in _own_sources(data, options, comm)]
        return [(comm.site or source.name, source.columns) for source, _, _ in runs]

    def assign_roles(by_rank: list[list[Header]]) -> _Roles:
        return _assign_roles([header for headers in by_rank for header in headers], options)

    roles = comm.agree("columns", list_columns, assign_roles, (list[Header], _Roles))
    used = [*roles.attributes, roles.target]
    pieces = []
    for source, start, stop in runs or ():
        own_names = match_names(used, source.columns, source.name)
        names = dict(zip(used, own_names, strict=True))
        pieces.append(Piece(source, names, start, stop, options.na))
    return Share(pieces, roles.attributes, roles.target, roles.marked_categorical, roles.header)


def _assign_roles(headers: list[Header], options: Options) -> _Roles:
    first_name, columns = headers[0]
    target = target_among(options, columns, first_name)
    ignored = match_names(split_names(options.ignore, columns), columns, first_name)
    marked = match_names(split_names(options.categorical, columns), columns, first_name)
    if target in ignored:
        raise InputError(f"{target!r} is the target, so it cannot be ignored")
    left_out = {target, *ignored}
    attributes = [name for name in columns if name not in left_out]
    if len(attributes) > MAX_COLUMNS:
        raise InputError(
            f"{first_name} has {len(attributes):,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    if not attributes:
        raise InputError(f"{first_name} has no column to learn from, beside the target {target!r}")
    for where, own_columns in headers[1:]:
        own = match_names([*attributes, target], own_columns, where)
        known = {*own, *map(fold, ignored)}
        for name in own_columns:
            if name not in known and fold(name) not in known:
                raise InputError(f"{where} has a column {name!r} that {first_name} lacks")
        if len(set(own)) < len(own):
            raise InputError(f"{where} has fewer columns than {first_name}")
    return _Roles(attributes, target, set(marked), columns)


def target_among(options: Options, columns: list[str], where: str) -> str:
    """With no header, columns are numbered from 1, and -1 is the last."""
    name = options.target.strip()
    is_position = name.removeprefix("-").isdecimal()
    if options.no_header and is_position and -len(columns) <= int(name) < 0:
        return columns[int(name)]
    if fold(name) not in map(fold, columns):
        if options.no_header:
            raise InputError(f"with --no-header, --target is a position from 1 to {len(columns)}")
        if is_position:
            raise InputError(
                f"{where} has no column {name!r}. If it has no header, pass --no-header"
            )
        if len(columns) == 1:
            raise InputError(f"{where} has one column, {columns[0][:80]!r}. Pass its --delimiter")
    return match_names([options.target], columns, where)[0]


def _open(file: Location, options: Options) -> Source:
    return open_file(file, [options.target], dialect_of(options))


def _dealt_runs(data: object, options: Options, comm: Communicator) -> list[Run] | None:
    paths = as_paths(data)
    names_same_files = _all_agree(without_passwords(str(paths)), comm) and paths is not None
    if isinstance(data, Source):
        return [(data, start, stop) for _, start, stop in _windows([data.count_rows()], comm)]
    if isinstance(data, FirstRows):
        return _deal_files(data.paths, options, comm, data.rows)
    if paths is not None and names_same_files and comm.size > 1:
        return _deal_files(paths, options, comm)
    return None


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"the data has {rows:,} rows, and the limit is {MAX_ROWS:,}")


def _own_sources(data: object, options: Options, comm: Communicator) -> list[Source]:
    paths = as_paths(data)
    if comm.site and comm.rank == 0:
        return []
    if paths is None:
        return [Frame(data, f"the table of rank {comm.rank}" if comm.size > 1 else "the table")]
    sources = [_open(file, options) for file in find_files(paths)]
    check_row_count(sum(source.count_rows() for source in sources if source.counts_quickly))
    return sources


def _deal_files(
    paths: list[str], options: Options, comm: Communicator, rows: int | None = None
) -> list[Run]:
    with comm.sharing_input_errors():
        refuse_passwords(paths)
        files = find_files(paths)
    sizes = [file.stat().st_size for file in local_files(paths)]
    if not _all_agree((list(map(str, files)), sizes), comm):
        raise InputError(f"the ranks see different files at {', '.join(paths)}")
    with comm.sharing_input_errors():
        sources = [_open(file, options) for file in files[comm.rank :: comm.size]]
        counted = [source.count_rows() for source in sources]
    by_rank = comm.allgather_messages(counted, list[int])
    counts = [by_rank[i % comm.size][i // comm.size] for i in range(len(files))]
    if rows is not None:
        if rows > sum(counts):
            raise InputError(f"{rows:,} rows were asked for, and the data has {sum(counts):,}")
        counts = np.diff(starts_of(counts).clip(max=rows)).tolist()
    with comm.sharing_input_errors():
        return [
            (_open(files[index], options), start, stop)
            for index, start, stop in _windows(counts, comm)
        ]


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


def split_names(items: Sequence[str], columns: list[str]) -> list[str]:
    """An item may list several names with commas, unless it is a column's name as it stands."""
    lists = [[item] if item in columns else item.split(",") for item in items]
    return [name for names in lists for name in names if name.strip()]


def _all_agree(value: object, comm: Communicator) -> bool:
    digest = hashlib.sha256(ascii(value).encode()).hexdigest()
    return len(set(comm.allgather_messages(digest, str))) == 1

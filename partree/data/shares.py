"""Which rows each rank reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.copies import (
    all_agree,
    refuse_different_files,
    share_snapshots,
    warn_of_repeated_files,
)
from partree.data.dialect import dialect_of
from partree.data.given import Data, Paths, Table
from partree.data.inference.pieces import Piece
from partree.data.limits import check_row_count
from partree.data.readers.changes import Stamp
from partree.data.readers.files import Location, find_files, open_file, stamp_files
from partree.data.readers.frames import Frame
from partree.data.readers.locations import refuse_passwords
from partree.data.roles import Header, Roles, assign_roles
from partree.data.schema import Target, match_names
from partree.data.source import Source
from partree.errors import InputError, without_passwords
from partree.options import Options

Run = tuple[Source, int, int | None]


@dataclass(frozen=True)
class Share:
    """This rank's pieces of the table. Names are spelt as the table's first source has them."""

    pieces: list[Piece]
    attributes: list[str]
    target: Target  # with no classes yet
    marked_categorical: set[str]
    header: list[str]

    @property
    def columns(self) -> list[str]:
        """Those that are read, but for a target that has classes."""
        return [*self.attributes, *self.target.numeric_columns]


def open_share(data: Data, options: Options, comm: Communicator) -> Share:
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

    def decide(by_rank: list[list[Header]]) -> Roles:
        return assign_roles([header for headers in by_rank for header in headers], options)

    roles = comm.agree("columns", list_columns, decide, (list[Header], Roles))
    target = roles.unread_target(options)
    used = list(dict.fromkeys([*roles.attributes, target.name, *target.numeric_columns]))
    pieces = []
    for source, start, stop in runs or ():
        own_names = match_names(used, source.columns, source.name)
        names = dict(zip(used, own_names, strict=True))
        pieces.append(Piece(source, names, start, stop, options.na))
    return Share(pieces, roles.attributes, target, roles.marked_categorical, roles.header)


def _open(file: Location, options: Options, stamp: Stamp | None = None) -> Source:
    return open_file(file, [options.target], dialect_of(options), stamp)


def _dealt_runs(data: Data, options: Options, comm: Communicator) -> list[Run] | None:
    paths = list(data.names) if isinstance(data, Paths) else None
    names_same_files = all_agree(without_passwords(str(paths)), comm)
    if isinstance(data, Source):
        return [(data, start, stop) for _, start, stop in _windows([data.count_rows()], comm)]
    if isinstance(data, Paths) and (data.first_rows or (names_same_files and comm.size > 1)):
        return _deal_files(data, options, comm)
    if comm.size > 1:
        warn_of_repeated_files(paths or [], comm)
    return None


def _own_sources(data: Data, options: Options, comm: Communicator) -> list[Source]:
    if comm.site and comm.rank == 0:
        return []
    if isinstance(data, Source):
        return [data]
    if isinstance(data, Table):
        name = f"the table of rank {comm.rank}" if comm.size > 1 else "the table"
        return [Frame(data.content, name)]
    sources = [_open(file, options) for file in find_files(data.names)]
    check_row_count(sum(source.count_rows() for source in sources if source.counts_quickly))
    return sources


def _deal_files(data: Paths, options: Options, comm: Communicator) -> list[Run]:
    paths, rows = list(data.names), data.first_rows
    with comm.sharing_input_errors():
        refuse_passwords(paths)
        files = find_files(paths)
        # Every rank stamps before any rank reads, so that no two can read different versions.
        stamps = stamp_files(files)
    # Before any connection is made: closing a file drops the process's SQLite locks on it.
    refuse_different_files(paths, files, comm)
    share_snapshots(files, comm)
    with comm.sharing_input_errors():
        sources = [_open(f, options, stamps.get(f)) for f in files[comm.rank :: comm.size]]
        counted = [source.count_rows() for source in sources]
    by_rank = comm.allgather_messages(counted, list[int])
    counts = [by_rank[i % comm.size][i // comm.size] for i in range(len(files))]
    if rows is not None:
        if rows > sum(counts):
            raise InputError(f"{rows:,} rows were asked for, and the data has {sum(counts):,}")
        counts = np.diff(starts_of(counts).clip(max=rows)).tolist()
    with comm.sharing_input_errors():
        return [
            (_open(files[index], options, stamps.get(files[index])), start, stop)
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

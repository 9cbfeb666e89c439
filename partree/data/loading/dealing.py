"""Deal out data that several ranks can see, so that each reads one *run* of consecutive rows.

The files are laid end to end and cut into equal parts, by rows or, for text, by bytes.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from partree.comm.communicator import Communicator, even_blocks, starts_of
from partree.data.given import Paths
from partree.data.limits import check_row_count
from partree.data.loading.copies import ranks_with_these_files, refuse_different_files
from partree.data.readers.changes import Stamp
from partree.data.readers.files import Location, find_files, stamp_files
from partree.data.readers.locations import Database, refuse_passwords
from partree.data.readers.snapshots import session_for
from partree.data.source import Extent, Source
from partree.errors import InputError

Opener = Callable[[Location, Stamp | None], Source]

# Roughly, in bytes of text. They only balance the ranks' shares of files in mixed formats.
_SIZE_OF_UNIT = {"bytes": 1, "packed bytes": 4, "rows": 64}


class Run(NamedTuple):
    """Rows of a source, from `start` to `stop` or to its end."""

    source: Source
    start: int = 0
    stop: int | None = None


def deal_files(
    data: Paths, opener: Opener, comm: Communicator, advice: str, local: bool = False
) -> list[Run]:
    """Collective. Return this rank's runs. In rank order, the runs of all ranks make up the table.

    If the files are `local`, each host has its own, which are dealt among that host's ranks.
    Otherwise different files at one path are refused, with the `advice`.
    """
    paths = list(data.names)
    with comm.sharing_input_errors():
        refuse_passwords(paths)
        files = find_files(paths)
        # Every rank stamps before any rank reads, so that no two can read different versions.
        stamps = stamp_files(files)
    if local:
        peers = ranks_with_these_files(files, comm)
    else:
        peers = list(range(comm.size))
        # Before any connection is made: closing a file drops the process's SQLite locks on it.
        refuse_different_files(paths, files, comm, advice)
        _share_snapshots(files, comm)
    place = peers.index(comm.rank)

    def measure(source: Source) -> Extent:
        """Return the source's extent. Rows are counted only where bytes will not do."""
        extent = source.extent()
        would_idle_ranks = extent.unit == "packed bytes" and len(files) < len(peers)
        by_rows = extent.unit != "rows" and (data.first_rows or would_idle_ranks)
        return Extent(source.count_rows(), "rows") if by_rows else extent

    with comm.sharing_input_errors():
        opened = {each: opener(each, stamps.get(each)) for each in files[place :: len(peers)]}
        measured = list(map(measure, opened.values()))
    by_rank = comm.allgather_messages(measured, list[Extent])
    extents = [by_rank[peers[i % len(peers)]][i // len(peers)] for i in range(len(files))]
    with comm.sharing_input_errors():
        if data.first_rows is not None:
            extents = _first_rows(extents, data.first_rows)
        runs = []
        for index, start, stop in windows(extents, place, len(peers)):
            source = opened.get(files[index]) or opener(files[index], stamps.get(files[index]))
            runs.append(_run_of(source, extents[index], start, stop))
    return runs


def deal_rows(sources: Sequence[Source], comm: Communicator) -> list[Run]:
    """Return this rank's runs of sources that every rank has open. It sends nothing."""
    extents = [Extent(source.count_rows(), "rows") for source in sources]
    own = windows(extents, comm.rank, comm.size)
    return [Run(sources[index], start, stop) for index, start, stop in own]


def windows(extents: Sequence[Extent], place: int, parts: int) -> list[tuple[int, int, int]]:
    """Cut the sources into `parts` of equal size, and return the part at `place`.

    It is a list of (source index, start, stop), each in that source's own unit. A packed file goes
    whole to the part that has its middle. The first part also has the first source and the empty
    ones, so that their columns are checked.
    """
    check_row_count(sum(size for size, unit in extents if unit == "rows"))
    is_mixed = len({unit for _, unit in extents}) > 1
    scales = [_SIZE_OF_UNIT[unit] if is_mixed else 1 for _, unit in extents]
    offsets = starts_of([size * scale for (size, _), scale in zip(extents, scales, strict=True)])
    low, high = even_blocks(int(offsets[-1]), parts)[place : place + 2].tolist()
    found = []
    for index, ((size, unit), scale) in enumerate(zip(extents, scales, strict=True)):
        start, stop = ((edge - int(offsets[index])) // scale for edge in (low, high))
        if unit == "packed bytes":
            start, stop = (0, size) if start <= size // 2 < stop else (0, 0)
        start, stop = max(start, 0), min(stop, size)
        if start < stop:
            found.append((index, start, stop))
        elif place == 0 and (index == 0 or size == 0):
            found.append((index, 0, 0))
    return found


def _share_snapshots(locations: Iterable[Location], comm: Communicator) -> None:
    """Collective. Make all ranks see each database as it was at one moment.

    Call it inside `one_snapshot`, before any reading, with the same locations on all ranks.
    """
    databases = {each.uri: each for each in locations if isinstance(each, Database)}
    if not databases or comm.size == 1:
        return
    with ExitStack() as stack:
        with comm.sharing_input_errors():
            for each in databases.values():
                each.require_driver()
            from partree.data.readers.connections import connect

            sessions = [stack.enter_context(session_for(d, connect)) for d in databases.values()]
            offers = [session.offer_snapshot(comm.rank == 0) for session in sessions]
        offers = comm.broadcast_message(offers, list[str])
        with comm.sharing_input_errors():
            for session, offered in zip(sessions, offers, strict=True):
                session.take_snapshot(offered)
        with comm.sharing_input_errors():
            for session in sessions:
                session.confirm_snapshot()


def _run_of(source: Source, extent: Extent, start: int, stop: int) -> Run:
    """Turn a window, in the unit of the source's extent, into a run of rows."""
    if extent.unit == "rows" or start == stop:
        return Run(source, start, stop)
    return Run(source.part(start, stop) if extent.unit == "bytes" else source)


def _first_rows(extents: list[Extent], rows: int) -> list[Extent]:
    """Shorten the extents, which are in rows, so that they hold only the table's first rows."""
    starts = starts_of([size for size, _ in extents])
    if rows > starts[-1]:
        raise InputError(f"{rows:,} rows were asked for, and the data has {starts[-1]:,}")
    return [Extent(size, "rows") for size in np.diff(starts.clip(max=rows)).tolist()]

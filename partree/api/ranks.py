"""What a Python caller hands to the ranks that it launches: their number, and a table."""

import platform
from collections.abc import Collection
from numbers import Integral
from pathlib import Path

import pyarrow as pa

from partree.comm.communicator import Communicator
from partree.data.given import Table
from partree.data.inference.survey import declared_kind
from partree.data.readers.arrow_types import index_metadata
from partree.data.readers.frames import Frame
from partree.data.source import Source
from partree.errors import InputError


def parse_ranks(ranks: object) -> int:
    if ranks is None:
        return 1
    if not (isinstance(ranks, Integral) and int(ranks) >= 1):
        raise InputError(f"ranks must be a whole number from 1 up, not {ranks!r}")
    return int(ranks)


def frame_of(data: Table | Source) -> Frame:
    return Frame(data.content if isinstance(data, Table) else data)


def write_frame(frame: Frame, ignored: Collection[str], path: str) -> None:
    """Write a table in Arrow's file format. The `ignored` columns are written empty."""
    arrays = {}
    for name in frame.columns:
        arrays[name] = pa.nulls(frame.count_rows()) if name in ignored else frame.array(name)
        declared_kind(arrays[name].type, name, frame.name)  # to refuse a type before the launch
    table = pa.table(arrays, metadata=index_metadata(frame.index_columns))
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def mapped_table(path: str, comm: Communicator) -> pa.Table:
    """Collective. Map the file of `write_frame`, so that a rank reads only its own rows."""
    with comm.sharing_input_errors():
        if not Path(path).exists():
            raise InputError(
                f"ranks= hands a table over as a file, and rank {comm.rank}, on {platform.node()}, "
                f"cannot see {path}. Set TMPDIR to a folder that all hosts share, or pass the "
                "path of a file that they all have"
            )
    return pa.ipc.open_file(pa.memory_map(path)).read_all()

"""The columns that --keep copies from new rows. Nothing alters their cells, not even --na."""

from collections.abc import Sequence

import pyarrow as pa

from partree.comm.communicator import Communicator
from partree.data.inference.words import workable
from partree.data.loading.roles import split_names
from partree.data.schema import match_names
from partree.data.source import Batch, Source
from partree.errors import InputError


def agree_on_kept(keep: Sequence[str], sources: list[Source], comm: Communicator) -> pa.Schema:
    """Collective. Return the kept columns' names, as in the first source, and common types."""
    if not keep:
        return pa.schema([])
    # A rank may have no source, and rank 0 always has the first.
    first = comm.broadcast_message(sources[0].columns if sources else [], list[str])
    with comm.sharing_input_errors():
        wanted = split_names(keep, first)
        names = list(dict.fromkeys(match_names(wanted, first, "the data")))
        own = [_stored_types(source, names).serialize().to_pybytes() for source in sources]
    by_rank = comm.allgather_messages(own, list[bytes])
    schemas = [pa.ipc.read_schema(pa.py_buffer(each)) for packed in by_rank for each in packed]
    return pa.schema({n: _common_type({each.field(n).type for each in schemas}) for n in names})


def names_of_copies(source: Source, names: Sequence[str]) -> list[str]:
    """Return the names to ask the source for, to get these columns unchanged."""
    return list(map(source.copy_of, match_names(names, source.columns, source.name)))


def as_kept(arrays: Batch, fields: pa.Schema, source: Source) -> Batch:
    """Cast a batch of kept cells to the agreed `fields`."""
    copies = []
    for cells, field in zip(arrays, fields, strict=True):
        try:
            # In text, only R's bare NA comes as null.
            copies.append(
                _plain(cells.fill_null("NA") if source.is_text else cells).cast(field.type)
            )
        except pa.ArrowException:
            raise InputError(
                f"cannot keep column {field.name!r}: it holds {cells.type} values in "
                f"{source.name}, and another type in other files"
            ) from None
    return copies


def _stored_types(source: Source, names: list[str]) -> pa.Schema:
    arrow_types = (
        _plain(pa.nulls(0, source.type_of(n))).type for n in names_of_copies(source, names)
    )
    return pa.schema(zip(names, arrow_types, strict=True))


def _plain(cells: pa.Array) -> pa.Array:
    """Return the cells with no dictionary encoding, in a type that Arrow can cast and filter."""
    if pa.types.is_dictionary(cells.type):
        return workable(cells.dictionary).take(cells.indices)
    return workable(cells)


def _common_type(arrow_types: set[pa.DataType]) -> pa.DataType:
    """Return one type for all sources. Mixed types become text, since a float rounds long ids.

    Signed integers of different widths become int64.
    """
    arrow_types = arrow_types - {pa.null()}
    if len(arrow_types) == 1:
        return arrow_types.pop()
    return (
        pa.int64()
        if arrow_types and all(map(pa.types.is_signed_integer, arrow_types))
        else pa.string()
    )

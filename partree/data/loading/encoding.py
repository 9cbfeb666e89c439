"""Encode chunks (chunks.py) as a shard's blocks, with the codes and dtypes that were agreed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.inference.categories import Codebook
from partree.data.inference.words import Words
from partree.data.loading.chunks import Chunk
from partree.data.schema import Column, Schema, Target, fold
from partree.data.shard import ALL_IN_ONE_NODE, Rows, Shard
from partree.data.targets.observations import Observations
from partree.data.targets.rounding import Rounding
from partree.storage.store import Block, Store

_COPIES_OF_A_BLOCK = 8  # while its rows are routed, widened or dealt


class Encoder:
    """Encodes chunks by a schema. An ordered column is float32 unless it is in `need_float64`."""

    def __init__(
        self, schema: Schema, need_float64: set[str], rounding: Rounding | None = None
    ) -> None:
        self.schema = schema
        self.rounding = rounding
        columns = [
            *schema.columns,
            Column(schema.target.name, "categorical", schema.target.classes),
        ]
        self._codebooks = {
            place: Codebook(column.categories)
            for place, column in enumerate(columns)
            if column.is_categorical
        }
        self._dtypes = [
            np.dtype("i4" if each.is_categorical else "f8" if each.name in need_float64 else "f4")
            for each in columns
        ]
        if rounding:
            self._dtypes[-1] = rounding.dtype
        self.row_bytes = sum(dtype.itemsize for dtype in self._dtypes)

    def blocks(self, chunks: list[Chunk], store: Store) -> list[Block]:
        """Return the shard's blocks: one in memory, or many on disk.

        It empties `chunks`, so that each is freed once it is encoded.
        """
        if not (store.on_disk and chunks):
            return [store.keep(*self._joined(chunks), ALL_IN_ONE_NODE)]
        blocks, step = [], store.block_length(_COPIES_OF_A_BLOCK * self.row_bytes)
        chunks.reverse()
        while chunks:
            arrays = self._encode(chunks.pop())
            for start in range(0, len(arrays[0]), step):
                blocks.append(
                    store.keep(*(each[start : start + step] for each in arrays), ALL_IN_ONE_NODE)
                )
        return blocks

    def _joined(self, chunks: list[Chunk]) -> list[NDArray[Any]]:
        """Encode all the chunks into one array for each column, filling it from the end."""
        if len(chunks) == 1:  # a frame's columns are used where they are
            return self._encode(chunks.pop())
        stop = sum(chunk.block.lengths[0] for chunk in chunks)
        arrays = [np.empty(stop, dtype) for dtype in self._dtypes]
        while chunks:
            parts = self._encode(chunks.pop())
            start = stop - len(parts[0])
            for array, part in zip(arrays, parts, strict=True):
                array[start:stop] = part
            stop = start
            pa.default_memory_pool().release_unused()  # or Arrow keeps the chunk's memory
        return arrays

    def _encode(self, chunk: Chunk) -> list[NDArray[Any]]:
        """Return a chunk's attributes, and then its labels or its rounded amounts."""
        arrays = chunk.block.read_all()
        for place, distinct in chunk.dictionaries.items():
            arrays[place] = self._codebooks[place].encode(Words(distinct, arrays[place]))
        if self.rounding:
            width = len(self.schema.columns)
            arrays[width] = self.rounding.amounts(_observations(arrays[width:], self.schema.target))
        return list(map(np.ascontiguousarray, arrays, self._dtypes))


def joined_as_read(chunks: list[Chunk], schema: Schema) -> tuple[list[NDArray[Any]], Observations]:
    """Join chunks in memory, for a site, which rounds its targets and weights later.

    Return the attributes, with the schema's codes, and the unrounded observations.
    """
    target, width = schema.target, len(schema.columns)
    words = [each.categories if each.is_categorical else None for each in schema.columns]
    words.append(None if target.is_numeric else target.classes)
    words += [None for role in (target.weight, target.exposure) if role is not None]
    arrays = []
    for place, own in enumerate(words):
        parts = [chunk.block.read(place) for chunk in chunks]
        if own is not None:
            codebook, dictionaries = Codebook(own), (each.dictionaries[place] for each in chunks)
            parts = list(map(codebook.encode, map(Words, dictionaries, parts)))
        kind = "i4" if own is not None else "f4" if place < width else "f8"
        arrays.append(np.concatenate([np.empty(0, kind), *parts]))
    return arrays[:width], _observations(arrays[width:], target)


def observations_in(chunks: list[Chunk], schema: Schema) -> Iterator[Observations]:
    """Yield each chunk's targets, weights and exposures."""
    for block, _ in chunks:
        places = range(len(schema.columns), len(block.lengths))
        yield _observations([block.read(place) for place in places], schema.target)


def _observations(arrays: list[NDArray[Any]], target: Target) -> Observations:
    """Name the arrays that follow a chunk's attributes."""
    weights = None if target.weight is None else arrays[1]
    return Observations(arrays[0], weights, None if target.exposure is None else arrays[-1])


def recoded(shard: Shard, schema: Schema, comm: Communicator) -> Shard | None:
    """Collective. Return the shard with the column order and codes of another table's `schema`.

    Return None if its rows do not fit that schema, as when they have a new category or class.
    """
    own = shard.schema
    places = {fold(column.name): place for place, column in enumerate(own.columns)}
    if (
        sorted(fold(column.name) for column in schema.columns) != sorted(places)
        or len(places) < len(own.columns)
        or (own.decimal_comma, own.target.type) != (schema.decimal_comma, schema.target.type)
    ):
        return None
    order = [places[fold(column.name)] for column in schema.columns]
    pairs = [
        (own.columns[place], column) for place, column in zip(order, schema.columns, strict=True)
    ]
    words = [(ours.categories, theirs.categories) for ours, theirs in pairs]
    words.append((own.target.classes, schema.target.classes))
    if any(a.kind != b.kind for a, b in pairs) or any(set(a) - set(b) for a, b in words):
        return None
    *codes, classes = (
        Codebook(theirs).encode(
            Words(pa.array([*ours, None], pa.string()), np.arange(len(ours) + 1))
        )
        for ours, theirs in words
    )

    def recode(rows: Rows) -> Rows:
        columns = [
            new.take(rows.columns[place]) if column.is_categorical else rows.columns[place]
            for place, column, new in zip(order, schema.columns, codes, strict=True)
        ]
        return Rows(columns, classes.take(rows.labels))

    return replace(shard.with_rows(map(recode, shard.scan()), 1, comm), schema=schema)

"""What every kind of input offers: named columns, and any run of its rows in batches."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Self

import pyarrow as pa

from partree.errors import InputError
from partree.threads import Workers

Batch = list[pa.Array]  # one array for each column that was asked for

_BATCH_CELLS = 2**21


class Extent(NamedTuple):
    """How much a source holds, in the unit by which ranks can share it."""

    size: int
    unit: Literal["rows", "bytes", "packed bytes"]


class Source(ABC):
    is_text = False  # cells are text as typed, and partree's own rule gives them their types
    counts_quickly = False  # `count_rows` need not read the rows
    index_columns: Sequence[str] = ()  # those of its columns that only number or name its rows
    weight_column: str | None = None  # the one that holds weights, if the format itself says so

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)
        for column, count in Counter(columns).items():
            if count > 1:
                raise InputError(
                    f"{name} has {count} columns named {column!r}: rename them. If that "
                    "line is not the header, pass --skip-rows or --no-header"
                )

    def name_columns(
        self, header: Sequence[str], optional: dict[str, str], needed: Sequence[str]
    ) -> None:
        """Give a file that has no names those of the training data. Others keep their own.

        It may lack `optional` columns, given with their roles, if the `needed` are not in doubt.
        """
        return

    def has_no_type(self, column: str) -> bool:
        """Whether the way in which its cells are spelt must tell the column's kind."""
        return self.is_text

    def extent(self) -> Extent:
        return Extent(self.count_rows(), "rows")

    def part(self, start: int, stop: int) -> Self:
        """If its extent is in bytes: the rows that start in this run of them."""
        raise TypeError(f"{self.name} cannot be cut by bytes")

    def expect(self, numbers: Collection[str], workers: Workers) -> None:
        """Until the next call, cells of text in these columns may come as numbers, to save time.

        They do only if all of a batch's cells are plain numbers or missing. They come as int64 if
        they are all whole, and as float64 if the column cannot have decimal commas. A workbook's
        come as `numbers_and_text`.
        """
        return

    def line_of(self, column: str, word: str) -> int | None:
        """The first line that has this cell, if the source has lines. It may read them all."""
        return None

    def copy_of(self, column: str) -> str:
        """A name by which `type_of` and `batches` give this column's cells as they are stored.

        Under its own name, a source may convert them to what a tree can test.
        """
        return column

    @abstractmethod
    def type_of(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def count_rows(self) -> int: ...

    @abstractmethod
    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        """Rows start to stop, or to the end, of at least one column."""


class Wrapper(Source):
    """Passes every call on to another source. A subclass overrides what it changes."""

    def __init__(self, inner: Source) -> None:
        super().__init__(inner.name, inner.columns)
        self.is_text, self.counts_quickly = inner.is_text, inner.counts_quickly
        self.index_columns, self.weight_column = inner.index_columns, inner.weight_column
        self._inner = inner

    def name_columns(
        self, header: Sequence[str], optional: dict[str, str], needed: Sequence[str]
    ) -> None:
        self._inner.name_columns(header, optional, needed)
        self.columns = self._inner.columns

    def has_no_type(self, column: str) -> bool:
        return self._inner.has_no_type(column)

    def extent(self) -> Extent:
        return self._inner.extent()

    def part(self, start: int, stop: int) -> Self:
        own = copy.copy(self)
        own._inner = self._inner.part(start, stop)
        return own

    def expect(self, numbers: Collection[str], workers: Workers) -> None:
        self._inner.expect(numbers, workers)

    def line_of(self, column: str, word: str) -> int | None:
        return self._inner.line_of(column, word)

    def copy_of(self, column: str) -> str:
        return self._inner.copy_of(column)

    def type_of(self, column: str) -> pa.DataType:
        return self._inner.type_of(column)

    def count_rows(self) -> int:
        return self._inner.count_rows()

    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        return self._inner.batches(columns, start, stop)


def name_of_copy(column: str) -> str:
    """For `Source.copy_of`. No header or database has a name with a NUL."""
    return f"{column}\0copy"


def numbers_and_text(numbers: pa.Array, text: pa.Array) -> pa.Array:
    """Cells that are each a stored number or text, with null in the other array."""
    return pa.StructArray.from_arrays([numbers, text], ["number", "text"])


def window(
    batches: Iterable[pa.RecordBatch], start: int, stop: int | None
) -> Iterator[pa.RecordBatch]:
    """Rows start to stop of a stream that cannot seek."""
    position = 0
    for batch in batches:
        wanted = batch[max(start - position, 0) : None if stop is None else stop - position]
        if len(wanted):
            yield wanted
        position += len(batch)
        if stop is not None and position >= stop:
            return


def batch_rows(columns: int) -> int:
    """Enough rows to hide the cost of a call, and few enough to keep a wide batch small."""
    return min(max(_BATCH_CELLS // columns, 1024), 2**17)

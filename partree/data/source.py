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
    """How much a source holds, in the unit by which ranks can share it.

    "packed bytes" are those of a compressed or recoded file, which cannot be cut by bytes.
    """

    size: int
    unit: Literal["rows", "bytes", "packed bytes"]


class Source(ABC):
    """One file, database table or table in memory. A subclass implements the last three methods."""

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
        """Name the columns of a file with no header, after the training data's `header`.

        The file may lack `optional` columns, which map to their roles, as long as the places of the
        `needed` ones are clear. A source that has names of its own does nothing.
        """
        return

    def has_no_type(self, column: str) -> bool:
        """Return whether the column's kind must be inferred from how its cells are spelt."""
        return self.is_text

    def extent(self) -> Extent:
        return Extent(self.count_rows(), "rows")

    def part(self, start: int, stop: int) -> Self:
        """Return a source of the rows that start in this range. Its extent must be in bytes."""
        raise TypeError(f"{self.name} cannot be cut by bytes")

    def expect(self, numbers: Collection[str], workers: Workers) -> None:
        """Say which columns of text are likely to hold numbers, and which threads may parse them.

        Until the next call, `batches` may give those columns as numbers, to save time. It does so
        only if all of a batch's cells are plain numbers or missing: as int64 if they are all whole,
        and as float64 if the column cannot have decimal commas. A workbook gives
        `numbers_and_text`.
        """
        return

    def line_of(self, column: str, word: str) -> int | None:
        """Return the first line that has this cell, or None. It may read the whole source."""
        return None

    def copy_of(self, column: str) -> str:
        """Return a name under which `type_of` and `batches` give the column's cells as stored.

        Under the column's own name, a source may convert them to what a tree can test.
        """
        return column

    @abstractmethod
    def type_of(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def count_rows(self) -> int: ...

    @abstractmethod
    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        """Yield rows `start` to `stop`, or to the end, of one or more columns."""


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
    """Make a name for `Source.copy_of`. It has a NUL, which no real column's name has."""
    return f"{column}\0copy"


def numbers_and_text(numbers: pa.Array, text: pa.Array) -> pa.Array:
    """Join two arrays into a workbook's column. Each cell is in one, and null in the other."""
    return pa.StructArray.from_arrays([numbers, text], ["number", "text"])


def window(
    batches: Iterable[pa.RecordBatch], start: int, stop: int | None
) -> Iterator[pa.RecordBatch]:
    """Yield rows `start` to `stop` of a stream that cannot seek."""
    position = 0
    for batch in batches:
        wanted = batch[max(start - position, 0) : None if stop is None else stop - position]
        if len(wanted):
            yield wanted
        position += len(batch)
        if stop is not None and position >= stop:
            return


def batch_rows(columns: int) -> int:
    """Return a batch's rows: enough to hide the cost of a call, and fewer in a wide table."""
    return min(max(_BATCH_CELLS // columns, 1024), 2**17)

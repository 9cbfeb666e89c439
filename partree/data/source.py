"""What every kind of input offers: named columns, and any run of its rows in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.spellings import PLAIN
from partree.data.words import workable
from partree.errors import InputError

Batch = list[pa.Array]  # one array for each column that was asked for

_BATCH_CELLS = 2**21
_ZEROS = (
    r"(\d)([.,]00?|[ T]00:00:00(\.0+)?Z?)$"  # which -999.0 and a date at midnight can do without
)


class Source(ABC):
    is_text = False  # cells are text as typed, and partree's own rule gives them their types
    counts_quickly = False  # without reading its rows

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)
        for column, count in Counter(columns).items():
            if count > 1:
                raise InputError(
                    f"{name} has {count} columns named {column!r}: rename them. If that "
                    "line is not the header, pass --skip-rows or --no-header"
                )

    def name_columns(self, header: Sequence[str], target: str) -> None:
        """Give a file that has no names those of the training data. Others keep their own."""
        return

    def has_no_type(self, column: str) -> bool:
        """Whether the way in which its cells are spelt must tell the column's kind."""
        return self.is_text

    @abstractmethod
    def type_of(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def count_rows(self) -> int: ...

    @abstractmethod
    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        """Rows start to stop, or to the end, of at least one column."""


@dataclass(frozen=True)
class Piece:
    """A run of one source's rows, with the source's own name for each of the table's columns."""

    source: Source
    names: dict[str, str]
    start: int = 0
    stop: int | None = None
    na: tuple[str, ...] = ()  # cells that the user says are missing

    def type_of(self, column: str) -> pa.DataType:
        return self.source.type_of(self.names[column])

    def without_types(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if self.source.has_no_type(self.names[name])]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        own = self.source.batches([self.names[name] for name in columns], self.start, self.stop)
        return ([self._blanked(cells) for cells in batch] for batch in own) if self.na else own

    def _blanked(self, cells: pa.Array) -> pa.Array:
        cells = workable(cells)
        kind, marks = cells.type, pa.array([mark.strip() for mark in self.na])
        if pa.types.is_dictionary(kind):
            return self._blanked(workable(cells.dictionary).take(cells.indices))
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            is_marked = pc.is_in(cells.cast("f8", safe=False), PLAIN.parse(marks).drop_null())
            return pc.if_else(is_marked, None, cells)
        if not (kind in (pa.string(), pa.large_string()) or pa.types.is_temporal(kind)):
            return cells
        # In UTC, so that what a mark matches does not depend on the zone in which times are shown.
        is_zoned = pa.types.is_timestamp(kind) and kind.tz
        shown = cells.cast(pa.timestamp(kind.unit, "UTC")) if is_zoned else cells
        words, marks = (
            pc.replace_substring_regex(
                pc.utf8_trim_whitespace(each.cast(pa.string())), _ZEROS, r"\1"
            )
            for each in (shown, marks)
        )
        return pc.if_else(pc.is_in(words, marks), "" if self.source.is_text else None, cells)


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

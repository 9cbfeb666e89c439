"""What every kind of input offers: named columns, and any run of its rows in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from partree.errors import InputError

Batch = list[pa.Array]  # one array for each column that was asked for

_BATCH_CELLS = 2**21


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

    @abstractmethod
    def type_of(self, column: str) -> pa.DataType: ...

    @abstractmethod
    def count_rows(self) -> int: ...

    @abstractmethod
    def batches(self, columns: Sequence[str], start: int, stop: int | None) -> Iterator[Batch]:
        """Rows start to stop, or to the end, of at least one column."""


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

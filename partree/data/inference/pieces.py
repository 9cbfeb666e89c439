"""A run of a source's rows, in which the cells that --na names are missing."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.inference.ordered import is_spelt
from partree.data.inference.spellings import PLAIN
from partree.data.inference.words import workable
from partree.data.source import Batch, Source, numbers_and_text
from partree.threads import Workers

_ZEROS = (
    r"(\d)([.,]00?|[ T]00:00:00(\.0+)?Z?)$"  # which -999.0 and a date at midnight can do without
)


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

    def without_types(self, columns: Iterable[str], parsed: Collection[str] = ()) -> list[str]:
        """Those whose cells' spelling tells their kind, as it does for text that is `parsed`."""
        return [
            name
            for name in columns
            if self.source.has_no_type(self.names[name])
            or (name in parsed and is_spelt(self.type_of(name)))
        ]

    def expect(self, numbers: Iterable[str], workers: Workers) -> None:
        self.source.expect([self.names[name] for name in numbers], workers)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        own = self.source.batches([self.names[name] for name in columns], self.start, self.stop)
        return ([self._blanked(cells) for cells in batch] for batch in own) if self.na else own

    def _blanked(self, cells: pa.Array) -> pa.Array:
        cells = workable(cells)
        kind, marks = cells.type, pa.array([mark.strip() for mark in self.na])
        if pa.types.is_struct(kind) and self.source.is_text:
            return numbers_and_text(*map(self._blanked, cells.flatten()))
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

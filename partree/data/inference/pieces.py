"""Read a *piece*: a run of one source's rows, with the cells that --na names made missing."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from partree.data.inference.ordered import is_spelt, ordered_values
from partree.data.inference.spellings import PLAIN
from partree.data.inference.words import workable
from partree.data.schema import match_names
from partree.data.source import Batch, Source, numbers_and_text
from partree.threads import Workers

# Endings that are dropped before a cell is compared with a mark: -999.0 is -999, and a date at
# midnight is that date.
_ZEROS = r"(\d)([.,]00?|[ T]00:00:00(\.0+)?Z?)$"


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
        """Return the columns whose kind must be inferred from how their cells are spelt.

        A typed source's text is among them only if it is `parsed`.
        """
        return [
            name
            for name in columns
            if self.source.has_no_type(self.names[name])
            or (name in parsed and is_spelt(self.type_of(name)))
        ]

    def expect(self, numbers: Iterable[str], workers: Workers) -> None:
        """Call `Source.expect` with the source's own names for these columns."""
        self.source.expect([self.names[name] for name in numbers], workers)

    def batches(self, columns: Sequence[str], copies: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield batches of `columns`, followed by `copies`, to which --na does not apply.

        `copies` are names that `Source.copy_of` gave.
        """
        names = [self.names[name] for name in columns]
        if not (copies or self.na):
            return self.source.batches(names, self.start, self.stop)
        return self._marked_batches(names, copies)

    def _marked_batches(self, names: list[str], copies: Sequence[str]) -> Iterator[Batch]:
        asked = [*names, *(name for name in copies if name not in names)]
        for batch in self.source.batches(asked, self.start, self.stop):
            own = batch[: len(names)]
            if self.na:
                own = [without_marked(cells, self.na, self.source.is_text) for cells in own]
            yield own + [batch[asked.index(name)] for name in copies]


def own_names(source: Source, names: Sequence[str]) -> dict[str, str]:
    """Map each of the table's column names to the name that this source has for it."""
    return dict(zip(names, match_names(names, source.columns, source.name), strict=True))


def marked_numbers(na: Sequence[str]) -> list[float]:
    """Return the numbers that --na names, with what each becomes in a float32 column.

    A float32 that is a different integer, as 1e8 is for 99999999, is left out: it may be real.
    """
    marks = pa.array([mark.strip() for mark in na], pa.string())
    numbers = PLAIN.parse(marks).drop_null()
    narrow = numbers.cast(pa.float32(), safe=False).to_pylist()
    rounded = [n for n in narrow if math.isfinite(n) and not (n.is_integer() and abs(n) < 2**63)]
    return sorted({each + 0.0 for each in (*numbers.to_pylist(), *rounded)})


def without_marked(cells: pa.Array, na: Sequence[str], is_text: bool) -> pa.Array:
    """Make the cells that --na names missing: null, or empty if they are text from a text source.

    Numbers are compared by value, and text and times as text.
    """
    cells = workable(cells)
    arrow_type, marks = cells.type, pa.array([mark.strip() for mark in na])
    if pa.types.is_struct(arrow_type) and is_text:
        return numbers_and_text(*(without_marked(part, na, is_text) for part in cells.flatten()))
    if pa.types.is_dictionary(arrow_type):
        return without_marked(workable(cells.dictionary).take(cells.indices), na, is_text)
    if (
        pa.types.is_integer(arrow_type)
        or pa.types.is_floating(arrow_type)
        or pa.types.is_decimal(arrow_type)
    ):
        # Arrow's cast of a decimal may miss the nearest float, which is what a mark is parsed as.
        is_decimal = pa.types.is_decimal(arrow_type)
        numbers = pa.array(ordered_values(cells)) if is_decimal else cells.cast("f8", safe=False)
        # `is_in` compares bits, and adding zero turns -0.0 into 0.0.
        is_marked = pc.is_in(pc.add(numbers, 0.0), pa.array(marked_numbers(na), pa.float64()))
        return pc.if_else(is_marked, None, cells)
    if not (arrow_type in (pa.string(), pa.large_string()) or pa.types.is_temporal(arrow_type)):
        return cells
    # In UTC, so that what a mark matches does not depend on the zone in which times are shown.
    is_zoned = pa.types.is_timestamp(arrow_type) and arrow_type.tz
    shown = cells.cast(pa.timestamp(arrow_type.unit, "UTC")) if is_zoned else cells
    words, marks = (
        pc.replace_substring_regex(pc.utf8_trim_whitespace(each.cast(pa.string())), _ZEROS, r"\1")
        for each in (shown, marks)
    )
    return pc.if_else(pc.is_in(words, marks), "" if is_text else None, cells)

"""SQL that reads each tested cell once, as `predict` does, whatever its type in the table.

A model knows a column's kind, but not the type that a database gave it. So the SQL asks for the
type, and turns the cell into what the tree tests: a double (microseconds, for dates and times) or
a category, with NULL for missing. This module has the rules of partree's readers, and a subclass
of `Cell` has one database's types and functions.
"""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import pyarrow as pa

from partree.data.inference.categories import UNSEEN, Codebook, loose_form
from partree.data.inference.spellings import PLAIN
from partree.data.schema import Column
from partree.errors import warn
from partree.export.logic import Among, Compare, Missing
from partree.export.marks import MISSING_AMONG_NUMBERS, Marks
from partree.export.sql.literals import case, constant, iso_text, listed, name
from partree.export.sql.outputs import Output, TreeCase, case_for_each, leaf_case, lookup_for_each

SPACES = (9, 10, 11, 12, 13, 32, 160)  # the code points that are trimmed
END_OF_DAY = "<value out of range: 86400000000>"  # 24:00:00, as Arrow writes it

_WHOLE_IN_ANY_FLOAT = 2**24  # below this, Arrow writes a whole float as it does an integer


class Cell(ABC):
    """Builds the SQL that reads one column. Each method returns an SQL expression.

    A method may add *steps* with `let`: named expressions that later ones use without repeating
    them. The dialect must compute the steps, in order, before any expression that was returned.
    """

    def __init__(self, column: Column, table: str) -> None:
        self.column, self.table = column, table
        self.raw = f"t.{name(column.name)}"
        self.steps: dict[str, str] = {}

    @staticmethod
    def constant(value: object) -> str:
        return constant(value)

    def let(self, label: str, expression: str) -> str:
        """Add a step, and return the name by which to use it."""
        self.steps[label] = expression
        return label

    def one_of(self, expression: str, values: Iterable[object]) -> str:
        return f"{expression} IN {listed(map(self.constant, values))}"

    def complaint(self, wanted: str, text: str) -> str:
        """Build the message with which the query fails on a cell that it cannot read."""
        return f"{self.constant(f'column {self.column.name} has no {wanted} in: ')} || {text}"

    @abstractmethod
    def text(self) -> str:
        """The cell as the database writes it."""

    @abstractmethod
    def word(self) -> str:
        """The cell as Arrow writes it, unless it is a float."""

    @abstractmethod
    def number(self) -> str:
        """The cell as a double if its type is numeric, and otherwise NULL. NaN is NULL."""

    @abstractmethod
    def is_float(self) -> str:
        """Whether partree's readers take the cell as a float."""

    @abstractmethod
    def is_boolean(self) -> str: ...

    @abstractmethod
    def is_float32(self) -> str | None:
        """Whether the cell is a 4-byte float. None if the database has no such type."""

    @abstractmethod
    def parsed_number(self, text: str) -> str:
        """Read trimmed text as a double. The query fails if it is no number."""

    @abstractmethod
    def microseconds(self, text: str) -> str:
        """Read a date or a time as a double. `text` is the cell's, trimmed."""

    @abstractmethod
    def trimmed(self, text: str) -> str: ...

    @abstractmethod
    def loosened(self, text: str) -> str:
        """Trim text, lower its case and drop a zero fraction, to match it as `Codebook` does."""

    def value(self, marks: Marks) -> str:
        """Build what the tree tests: a double or a category, with NULL for missing."""
        if self.column.is_categorical:
            return self._category(marks)
        is_numeric = self.column.kind == "numeric"
        text = self.let("bare", self.trimmed(self.text()))
        branches = []
        if is_numeric:
            number = self.number()
            if marks.numbers:
                branches.append((self.one_of(number, marks.numbers), "NULL"))
            branches.append((f"{number} IS NOT NULL", number))
        is_blank = self.one_of(f"lower({text})", MISSING_AMONG_NUMBERS)
        branches.append((f"{text} IS NULL OR {is_blank}", "NULL"))
        if marks:
            branches.append((self.one_of(self.trimmed(self.word()), marks.words), "NULL"))
        return case(branches, self.parsed_number(text) if is_numeric else self.microseconds(text))

    def _category(self, marks: Marks) -> str:
        """Build the category that the cell matches, exactly or loosely, or else its own text."""
        categories, book = self.column.categories, Codebook(self.column.categories)
        word = self.let("word", case([(self.is_float(), self._float_word(book))], self.word()))
        branches = []
        if marks.numbers:
            branches.append((self.one_of(self.number(), marks.numbers), "NULL"))
        if marks:
            is_marked = self.one_of(self.trimmed(word), marks.words)
            is_text = f"{self.number()} IS NULL AND NOT ({self.is_boolean()})"
            branches.append((f"{is_text} AND {is_marked}", "NULL"))
        if categories:
            branches.append((self.one_of(word, categories), word))
        forms = _loose_forms(categories, book)
        matches = [(self.constant(form), self.constant(each)) for form, each in forms.items()]
        return case(branches, case(matches, word, of=self.loosened(word)))

    def _float_word(self, book: Codebook) -> str:
        """Build the category of a float cell.

        Databases write floats in their own ways, so all but small whole ones are matched by value.
        """
        number, categories = self.number(), self.column.categories
        values = PLAIN.parse(pa.array(categories, pa.string())).drop_null().unique()

        def by_value(floats: pa.Array) -> list[tuple[str, str]]:
            pairs = zip(floats.to_pylist(), floats.cast(pa.string()).to_pylist(), strict=True)
            return [
                (self.constant(value), self.constant(categories[code]))
                for value, word in pairs
                if not (value.is_integer() and abs(value) < _WHOLE_IN_ANY_FLOAT)
                and (code := book.code(word)) != UNSEEN
            ]

        unseen = "another number"
        while book.code(unseen) != UNSEEN:
            unseen += "?"
        of_4_bytes, of_8_bytes = (
            case(by_value(floats), self.constant(unseen), of=number)
            for floats in (values.cast(pa.float32()).unique(), values)
        )
        is_whole = f"abs({number}) < {_WHOLE_IN_ANY_FLOAT} AND {number} = round({number})"
        branches = [
            (f"{number} IS NULL", "NULL"),
            (is_whole, f"CAST(CAST({number} AS BIGINT) AS TEXT)"),
        ]
        if of_4_bytes != of_8_bytes and (is_narrow := self.is_float32()):
            branches.append((is_narrow, of_4_bytes))
        return case(branches, of_8_bytes)


class ReadingDialect:
    """The base of each database's `SqlDialect`.

    The tree's tests read `v`: a subquery with the `Cell.value` of each tested column, for one row.
    """

    cell_type: type[Cell]
    fence: str  # ends a subquery, so that its expressions are not copied into each of their uses
    lateral: str  # joins each row to the one value of a subquery, which it calls n.value

    def __init__(self, table: str, columns: list[Column], marks: Marks) -> None:
        self._table, self._marks = table, marks
        self._cells = [self.cell_type(column, table) for column in columns]

    def constant(self, value: object) -> str:
        return self.cell_type.constant(value)

    def condition(self, test: Compare | Among | Missing) -> str:
        value = self._reference(test.column)
        if isinstance(test, Missing):
            return f"{value} IS {'NULL' if test.is_missing else 'NOT NULL'}"
        if isinstance(test, Among):
            operator = "IN" if test.is_inside else "NOT IN"
            return f"{value} {operator} {listed(map(self.constant, test.words))}"
        condition = f"{value} {test.operator} {self.constant(test.value)}"
        kind = test.column.kind
        if kind != "numeric" and (moment := iso_text(math.floor(test.value), kind)):
            return f"{condition} /* {moment.removesuffix('.000000')} */"
        return condition

    def select(self, outputs: list[Output], tree: TreeCase) -> Iterator[str]:
        _warn_of_letters_beyond_ascii([cell.column for cell in self._cells])
        if not self._cells:
            yield f"SELECT t.*, {case_for_each(outputs, tree)}"
            yield f"FROM {self._table} AS t"
        elif len(outputs) == 1:
            yield from self._select_with_cells(
                outputs[0].typed(tree(outputs[0].constants)), outputs[0].name
            )
        else:
            yield from self._select_by_leaf(leaf_case(outputs, tree), outputs)

    def _reference(self, column: Column) -> str:
        """Return the name by which a test reads the column's value."""
        return f"v.{name(column.name)}"

    def _select_with_cells(self, expression: str, label: str) -> Iterator[str]:
        """Yield a SELECT that adds one column, `label`, from an expression over `v`."""
        yield f"SELECT t.*, ({self._from_cells(expression)}) AS {label}"
        yield f"FROM {self._table} AS t"

    def _select_by_leaf(self, leaf: str, outputs: list[Output]) -> Iterator[str]:
        """Yield a SELECT that walks the tree once, and looks up each output by the leaf."""
        yield f"SELECT t.*,\n{lookup_for_each(outputs, 'n.value')}"
        yield f"FROM {self._table} AS t"
        yield self.lateral.format(self._from_cells(leaf))

    def _from_cells(self, expression: str) -> str:
        """Write the subquery that defines `v`, and selects an expression over it."""
        cells = ",\n".join(map(self._subquery, self._cells))
        return f"SELECT {expression}\nFROM (SELECT\n{cells}\n{self.fence}) AS v"

    def _subquery(self, cell: Cell) -> str:
        """Write one column of `v`, as a WITH that has a query for each of the cell's steps."""
        value = cell.value(self._marks)
        steps, earlier = [], ""
        for label, expression in cell.steps.items():
            selection = (
                f"*, {expression} AS {label} FROM {earlier}"
                if earlier
                else (f"{expression} AS {label}")
            )
            earlier = f"partree_{label}"
            steps.append(f"    {earlier} AS (SELECT {selection} {self.fence})")
        chain = ",\n".join(steps)
        return (
            f"  (WITH\n{chain}\n    SELECT {value} FROM {earlier}\n  ) AS {name(cell.column.name)}"
        )


def _loose_forms(categories: tuple[str, ...], book: Codebook) -> dict[str, str]:
    """Map each text that `Cell.loosened` may give to the one category that it stands for."""
    forms = {"true", "false", "1", "0"}
    for category in categories:
        bare = category.strip()
        in_ascii_lower_case = bare.encode().lower().decode()
        forms |= {loose_form(category, categories), bare.lower(), in_ascii_lower_case}
    padding = " " * (1 + max((len(each) - len(each.rstrip(" ")) for each in categories), default=0))
    codes = {form: book.code(form + padding) for form in sorted(forms)}  # so no match is exact
    return {form: categories[code] for form, code in codes.items() if code != UNSEEN}


def _warn_of_letters_beyond_ascii(columns: list[Column]) -> None:
    for column in columns:
        letters = {each for word in column.categories if not word.isascii() for each in word}
        for letter in sorted(each for each in letters if not each.isascii()):
            if letter.swapcase() != letter or unicodedata.normalize("NFD", letter) != letter:
                warn(
                    f"column {column.name!r} has categories with letters such as {letter!r}. The "
                    "SQL needs those as they were in training, while predict also takes their "
                    "other case and their other Unicode forms"
                )
                return

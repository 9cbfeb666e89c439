"""What text files and sheets share: a header names the columns, and cells have no one type."""

from collections.abc import Collection, Sequence
from itertools import combinations

import pyarrow as pa

from partree.data.readers.header import Header
from partree.data.source import Source, name_of_copy
from partree.errors import InputError
from partree.threads import Workers


class TextSource(Source):
    is_text = True

    def __init__(self, name: str, header: Header, has_names: bool) -> None:
        # A column with no name is a frame's index, or what a trailing separator leaves.
        super().__init__(name, [cell for cell in header.cells if cell])
        self._header, self._has_names = header, has_names
        self._places = {cell: place for place, cell in enumerate(header.cells)}
        self._may_be_numbers: Collection[str] = ()
        self._workers = Workers()

    def expect(self, numbers: Collection[str], workers: Workers) -> None:
        self._may_be_numbers, self._workers = set(numbers), workers

    def name_columns(
        self, header: Sequence[str], optional: dict[str, str], needed: Sequence[str]
    ) -> None:
        """Find which of the `optional` columns a file with no header lacks, by its width."""
        if self._has_names:
            return
        layouts = (
            [name for name in header if name not in absent]
            for count in range(len(optional), -1, -1)
            for absent in combinations(optional, count)
        )
        # A last column that is empty may be no more than a separator at the end of each line.
        widths = (len(self.columns), len(self._header.cells))
        names, *others = [each for each in layouts if len(each) in widths] or [[]]
        roles = " and the ".join(optional.values())
        if not names:
            raise InputError(
                f"{self.name} has no header and {len(self.columns)} columns. The training data had "
                f"{len(header)}, with the {roles}"
            )
        for other in others:
            places = [{name: place for place, name in enumerate(own)} for own in (names, other)]
            if all(places[0].get(name) == places[1].get(name) for name in needed):
                continue
            if len(other) == len(names):
                raise InputError(
                    f"{self.name} has no header and {len(names)} of the training data's "
                    f"{len(header)} columns, so it is unclear which of the {roles} it lacks. Give "
                    "it all of those, or to predict, none"
                )
            raise InputError(
                f"{self.name} has no header and an empty last column, so it is unclear whether it "
                f"has the {roles}. Remove any separators from the ends of its lines"
            )
        self.columns, self._places = list(names), {name: place for place, name in enumerate(names)}

    def copy_of(self, column: str) -> str:
        """Return a second name for the column. `expect` never names it, so its cells stay text."""
        self._places[name_of_copy(column)] = self._places[column]
        return name_of_copy(column)

    def type_of(self, column: str) -> pa.DataType:
        return pa.string()

"""A party's rows as it read them, and the steps to a shard that all parties encode alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.inference.categories import in_sorted_order
from partree.data.schema import Schema
from partree.data.shard import ALL_IN_ONE_NODE, Shard
from partree.data.targets.observations import Observations
from partree.data.targets.rounding import Rounding, agree_on_rounding
from partree.errors import ProtocolError
from partree.sites.channel import Channel
from partree.sites.notation import Votes
from partree.sites.pooling import SitesPool
from partree.storage.store import Store


class Holdings(NamedTuple):
    """A party's rows, of which a coordinator has none. Some listed categories may occur nowhere."""

    schema: Schema
    columns: list[NDArray[Any]]  # values, or codes
    observed: Observations  # whose targets are labels, or numbers
    notation: Votes | None = None  # None where the parties have compared their spellings already

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def count_values(self) -> NDArray[np.int64]:
        """Answer `CountValues`: the rows of each category, then of each class, then all rows."""
        counts = [
            np.bincount(codes, minlength=len(names) + 1)[: len(names)]
            for names, codes in self._coded_columns()
        ]
        return np.concatenate([*counts, [self.rows]]).astype(np.int64)

    def with_only(self, is_kept: NDArray[np.bool_]) -> "Holdings":
        """Keep the marked categories and classes, and put them in the order that `train` would.

        `is_kept` is in the order of `count_values`.
        """
        coded = list(self._coded_columns())
        marks = np.split(is_kept, starts_of([len(names) for names, _ in coded])[1:])
        recoded = (_recoded(*each, kept) for each, kept in zip(coded, marks, strict=False))
        described, cells = list(self.schema.columns), list(self.columns)
        for place, column in enumerate(described):
            if column.is_categorical:
                categories, cells[place] = next(recoded)
                described[place] = msgspec.structs.replace(column, categories=categories)
        target, observed = self.schema.target, self.observed
        if not target.is_numeric:
            classes, labels = next(recoded)
            target = msgspec.structs.replace(target, classes=classes)
            observed = observed._replace(targets=labels.clip(max=len(classes) - 1))
        schema = msgspec.structs.replace(self.schema, columns=tuple(described), target=target)
        return Holdings(schema, cells, observed, self.notation)

    def as_shard(self, total_rows: int, channel: Channel) -> Shard:
        """Collective. Agree on how weights and targets are rounded, and make the shard."""
        rounding = self._agree_on_rounding(total_rows, channel)
        with np.errstate(all="ignore"):  # a coordinator may have lied about the numbers' range
            labels = rounding.amounts(self.observed) if rounding else self.observed.targets
        store = Store()
        assert labels is not None
        block = store.keep(*self.columns, labels, ALL_IN_ONE_NODE)
        return Shard(self.schema, store, [block], np.array([0, total_rows]), 0, rounding=rounding)

    def _agree_on_rounding(self, total_rows: int, channel: Channel) -> Rounding | None:
        parts = [self.observed] if self.rows else []
        try:
            with np.errstate(all="ignore"):
                return agree_on_rounding(
                    lambda: parts, self.schema.target, total_rows, SitesPool(channel)
                )
        except (ArithmeticError, IndexError) as error:
            raise ProtocolError(
                f"the pooled weights or targets are impossible ({error}), so a party sent wrong "
                "numbers"
            ) from None

    def _coded_columns(self) -> Iterator[tuple[tuple[str, ...], NDArray[Any]]]:
        """Yield the names and codes of each categorical column, and then of any classes."""
        for column, cells in zip(self.schema.columns, self.columns, strict=True):
            if column.is_categorical:
                yield column.categories, cells
        if not self.schema.target.is_numeric:
            assert self.observed.targets is not None
            yield self.schema.target.classes, self.observed.targets


def _recoded(
    names: tuple[str, ...], codes: NDArray[Any], is_kept: NDArray[np.bool_]
) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """Return the names that are kept, in order, and the rows' new codes.

    Any other name becomes missing. Only a coordinator that lies would drop one that is in use.
    """
    kept = in_sorted_order(name for name, keep in zip(names, is_kept, strict=True) if keep)
    code_of = {name: code for code, name in enumerate(kept)}
    new_codes = [code_of.get(name, len(kept)) for name in names]
    return kept, np.array([*new_codes, len(kept)], np.int32).take(codes)

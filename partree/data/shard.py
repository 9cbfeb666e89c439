"""A rank's rows, ready to train on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Schema


@dataclass(frozen=True)
class Shard:
    """The block of the table that this rank holds. Row ids run through the blocks in rank order."""

    schema: Schema
    columns: list[NDArray[Any]]  # local: int32 codes, or floats of one width on all ranks
    labels: NDArray[np.int32]  # local
    first_rows: NDArray[np.int64]  # (ranks + 1,): where each rank's block starts
    rank: int

    @property
    def first_row(self) -> int:
        return int(self.first_rows[self.rank])

    @property
    def total_rows(self) -> int:
        return int(self.first_rows[-1])

    @property
    def n_classes(self) -> int:
        return len(self.schema.target.classes)

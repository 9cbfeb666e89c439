"""All that a coordinator can say to a site. docs/sites-protocol.md lays out each answer.

A message whose name starts with Count is a question. Its answer is a list of int64 *words*, of a
length that the question decides. The other messages have no answer.

- *Nodes* are the open ones, numbered from 0.
- A *key* names a number, date or time. Keys number the float64s in order: see data/keys.py.
- An *ordered* column is one that is not categorical. A *bucket* is a range of its keys.
- A *slot* is one row of a count table: the class counts, or the sums, of some of a node's rows.
"""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from partree.data.keys import INFINITY, Keys, distances
from partree.data.schema import Column
from partree.options import MAX_ROWS

MOST_MESSAGE_BYTES = 2**24
MOST_ANSWER_WORDS = 2**23
MOST_BUCKETS = 4096  # of one column
MOST_PART_BITS = 8  # CountParts cuts a range into at most 2^8 parts

Size = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
SizeOrNone = Annotated[int, Meta(ge=-1, le=MAX_ROWS)]
Key = Annotated[int, Meta(ge=-INFINITY, le=INFINITY)]
Shift = Annotated[int, Meta(ge=0, le=63)]
Word = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class _Message(msgspec.Struct, tag=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class CountValues(_Message):
    """Count the rows of each agreed category, then of each class, and then all rows."""


class KeepValues(_Message):
    """Says which of those categories and classes occur at any site, and the rows of all sites.

    The parties go on to agree on how weights and targets are rounded.
    """

    is_kept: list[bool]
    rows: Annotated[int, Meta(ge=1, le=MAX_ROWS)]


class Pooled(_Message):
    """Says what the coordinator made of the last sum, while the rounding is being agreed."""

    words: list[Word]


class CountNotation(_Message):
    """Count the sites that write each column with a zone, a decimal comma, R's NA or a unit."""


class CountDecimals(_Message):
    """Vote on how many decimals each numeric column has, so that its cuts print with no more."""


class CountUpTo(_Message):
    """For each pair of column and key, count the rows whose value is at most that key."""

    column: list[Size]
    key: list[Key]


class UseBuckets(_Message):
    """Gives each ordered column's edges: the last key of each of its buckets but the last."""

    n_edges: list[Annotated[int, Meta(ge=0, lt=MOST_BUCKETS)]]
    edges: list[Key]


class CountDigest(_Message):
    """Add up the rows' digests, which tells whether a checkpoint is of the same rows."""


class CountTotals(_Message):
    """Count one slot for each node, with all its rows."""


class CountTables(_Message):
    """Count a table for each column, in a run of nodes that starts at `first_node`.

    `shift` has an item for each of those nodes, whose tables join 2^shift buckets in one slot.
    """

    first_node: Size
    shift: list[Shift]


class CountParts(_Message):
    """Cut ranges of keys into parts of 2^shift keys, and count one slot for each part.

    A range includes `low` and `high`. The ranges are in order of node, column and key, and do not
    overlap.
    """

    node: list[Size]
    column: list[Size]
    low: list[Key]
    high: list[Key]
    shift: list[Shift]


class Split(_Message):
    """Gives each node's test, as `Splits` has it. The children become the nodes."""

    column: list[SizeOrNone]
    n_branches: list[Size]
    cut: list[float]
    missing_branch: list[SizeOrNone]
    n_codes: list[Size]
    codes: list[Size]
    code_branches: list[Size]


class Close(_Message):
    """Says which nodes stay open. Those are numbered anew, and the others' rows are dropped."""

    is_open: list[bool]


class Finish(_Message):
    """Ends the run: the coordinator has its tree."""


class Stop(_Message):
    """Ends the run: the rows or the options cannot give a tree."""

    reason: Annotated[str, Meta(max_length=2000)]


Message = (
    CountValues | KeepValues | Pooled | CountNotation | CountDecimals | CountUpTo | UseBuckets
    | CountDigest | CountTotals | CountTables | CountParts | Split | Close | Finish | Stop
)  # fmt: skip

_FEW_BUCKETS = 16  # a column with no more never has its buckets joined

# Both ends find the layout of an answer with the functions below, so that they cannot disagree.


def shifts_of_column(buckets: int, shifts: NDArray[np.int64]) -> NDArray[np.int64]:
    """What `CountTables.shift` means for a column of so many buckets."""
    return shifts if buckets > _FEW_BUCKETS else np.zeros_like(shifts)


def table_slots(column: Column, buckets: int, shifts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The slots of each node's table of one column. The last is for missing values.

    `buckets` is the column's number of them, and has no part if it is categorical.
    """
    if column.is_categorical:
        return np.full(len(shifts), column.n_codes)
    joined_buckets = ((buckets - 1) >> shifts_of_column(buckets, shifts)) + 1
    return joined_buckets + 1


def parts_in_ranges(low: Keys, high: Keys, shifts: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many parts `CountParts` cuts each range into. The last part may be short."""
    return (distances(low, high) >> shifts.astype(np.uint64)).astype(np.int64) + 1

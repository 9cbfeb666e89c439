"""All that a coordinator can say to a site. docs/sites-protocol.md lays out each answer.

A message whose name starts with Count is a question, and its answer is a list of integers, of a
length that the question decides. The others have no answer. Nodes are the open ones, in order.
Numbers, dates and times are named by their keys, which data/keys.py defines.
"""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from partree.data.keys import INFINITY
from partree.options import MAX_ROWS

MOST_MESSAGE_BYTES = 2**24
MOST_ANSWER_WORDS = 2**23
MOST_BUCKETS = 4096  # of one column
MOST_PART_BITS = 8

Size = Annotated[int, Meta(ge=0, le=MAX_ROWS)]
SizeOrNone = Annotated[int, Meta(ge=-1, le=MAX_ROWS)]
Key = Annotated[int, Meta(ge=-INFINITY, le=INFINITY)]
Shift = Annotated[int, Meta(ge=0, le=63)]
Word = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class _Message(msgspec.Struct, tag=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class CountValues(_Message):
    """The rows of each agreed category and class, and all rows."""


class KeepValues(_Message):
    """Which of those any site has. Then all agree on how weights and targets are rounded."""

    is_kept: list[bool]
    rows: Annotated[int, Meta(ge=1, le=MAX_ROWS)]


class Pooled(_Message):
    """What the coordinator made of the last sums, while the rounding is agreed."""

    words: list[Word]


class CountNotation(_Message):
    """How many sites write each column with a zone, a decimal comma, R's NA or a unit."""


class CountDecimals(_Message):
    """How many decimals each numeric column has, so that its cuts print with no more."""


class CountUpTo(_Message):
    """The rows whose value in each column is at most each key."""

    column: list[Size]
    key: list[Key]


class UseBuckets(_Message):
    """For each ordered column, the key that ends each bucket but the last."""

    n_edges: list[Annotated[int, Meta(ge=0, lt=MOST_BUCKETS)]]
    edges: list[Key]


class CountDigest(_Message):
    """The sum of the rows' digests, which tells whether a checkpoint is of the same rows."""


class CountTotals(_Message):
    """Each node's class counts, or its sums."""


class CountTables(_Message):
    """The same by column and bucket, for a run of nodes. A node joins 2^shift buckets in one."""

    first_node: Size
    shift: list[Shift]


class CountParts(_Message):
    """The same for ranges of keys, each cut in parts of 2^shift keys.

    The ranges are in order of node, column and key, and do not overlap.
    """

    node: list[Size]
    column: list[Size]
    low: list[Key]
    high: list[Key]
    shift: list[Shift]


class Split(_Message):
    """Each node's test, as `Splits` has it. The children become the nodes."""

    column: list[SizeOrNone]
    n_branches: list[Size]
    cut: list[float]
    missing_branch: list[SizeOrNone]
    n_codes: list[Size]
    codes: list[Size]
    code_branches: list[Size]


class Close(_Message):
    is_open: list[bool]


class Finish(_Message):
    """The coordinator has its tree."""


class Stop(_Message):
    """The rows or the options cannot give a tree."""

    reason: Annotated[str, Meta(max_length=2000)]


Message = (
    CountValues | KeepValues | Pooled | CountNotation | CountDecimals | CountUpTo | UseBuckets
    | CountDigest | CountTotals | CountTables | CountParts | Split | Close | Finish | Stop
)  # fmt: skip

_FEW_BUCKETS = 16  # which are never joined


def shifts_of_column(buckets: int, shifts: NDArray[np.int64]) -> NDArray[np.int64]:
    """What `CountTables.shift` means for a column of so many buckets."""
    return shifts * (buckets > _FEW_BUCKETS)


def joined_buckets(buckets: int, shifts: NDArray[np.int64]) -> NDArray[np.int64]:
    """By node: how many buckets are left of a column's. One more slot follows, for missing."""
    return ((buckets - 1) >> shifts_of_column(buckets, shifts)) + 1

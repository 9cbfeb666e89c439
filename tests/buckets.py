"""Make small tables take every path of the counting engine, which would leave them to lists."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np

from partree.engine.buckets import choosing, coding, plans, refining


def counting_tables_of_middle_size():
    """A lone rank counts a table that it would sort, and all else is as it ships."""
    return mock.patch.object(choosing, "_LEAST_CELLS_TO_CODE", 10_000)


@contextmanager
def with_random_thresholds(seed):
    """Counted, listed and closed nodes lie side by side, as in a large table's tree."""
    rng = np.random.default_rng(seed)
    with (
        with_buckets(int(rng.choice([4, 16, 64]))),
        mock.patch.object(choosing, "_LISTED_ROWS", int(rng.choice([1, 3, 10]))),
        mock.patch.object(choosing, "_SENT_ROWS", int(rng.choice([0, 10, 100]))),
        mock.patch.object(choosing, "_LEAST_CELLS_PER_LEVEL", int(rng.choice([1, 1000]))),
    ):
        yield


@contextmanager
def with_buckets(count):
    """Every node is counted, in about `count` buckets that are refined in as many parts."""
    settings = [
        (coding, "SAMPLE_ROWS", count),
        (plans, "MOST_BUCKETS", count),
        (refining, "PART_BITS", count.bit_length() - 1),
        (refining, "MOST_SORTED_ROWS", count),
        (choosing, "_LISTED_ROWS", 0),
        (choosing, "_SENT_ROWS", 0),
        (choosing, "_ROWS_PER_TABLE_CELL", 0),
        (choosing, "_LEAST_CELLS_PER_LEVEL", 1),
        (choosing, "_LEAST_CELLS_TO_CODE", 1),
    ]
    with ExitStack() as stack:
        for setting in settings:
            stack.enter_context(mock.patch.object(*setting))
        yield

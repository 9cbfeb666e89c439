"""What `likelihood` pruning charges for a leaf and for a test, in nats.

Each serves one node in a kernel, or arrays of nodes in Python. Weights have a mean of 1.
"""

from typing import Any

import numpy as np

from partree.kernels.jit import inlined

# In a node with more categories than this, a subset must pass the test in many_categories.py.
MOST_FREE_CATEGORIES = 32


@inlined
def squared_error_nats(weight: Any, squared_error: Any, parents_variance: Any) -> Any:
    """Return the cost of a leaf of numbers.

    The parent's variance keeps a leaf of equal values from costing minus infinity.
    """
    return weight / 2 * np.log((squared_error + parents_variance) / weight)


@inlined
def poisson_nats(events: Any, exposure: Any) -> Any:
    """Return the cost of a leaf of event counts."""
    return np.log1p(events) / 2 - events * np.log(np.maximum(events / exposure, 1e-300))


@inlined
def cut_nats(columns: int, rows: Any) -> Any:
    """Return the cost of naming a column, and a cut among a node's `rows`."""
    return np.log(4.0 * columns * rows)


@inlined
def subset_nats(columns: int, categories: Any) -> Any:
    """Return the cost of naming a column, and a side for each of its `categories`."""
    return np.log(4.0 * columns) + categories * np.log(2.0)

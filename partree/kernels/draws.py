"""A forest's random draws. Each is a hash of what it is for, so ranks need not exchange them.

A *key* here is a *draw key*: 64 random bits that belong to a tree or a node, and from which its
draws are derived. docs/forests.md defines the draws, since they decide the forest.
"""

import math

import numpy as np

from partree.kernels.arrays import Bytes, Ints, IntTable, Offsets, at
from partree.kernels.jit import inlined, kernel

MOST_DRAWS = 15  # the most copies of a row in a sample. More would happen once in 5e13 times
_FOR_ROWS, _FOR_NODES = range(2)  # the two keys that are derived from a tree's

# A row is drawn as often as the number of these that its 53 random bits reach.
_POISSON_STEPS = (
    np.cumsum([1 / (math.e * math.factorial(count)) for count in range(MOST_DRAWS)]) * 2**53
).astype(np.int64)


@inlined
def derived(key: int, number: int) -> int:
    """Return output `number`, counted from 0, of a SplitMix64 generator that starts at `key`."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@inlined
def _top_bits(key: int) -> int:
    """Return the top 53 bits, as a number that is not negative."""
    return (key >> 11) & (2**53 - 1)


@kernel
def root_key(seed: int, tree: int) -> int:
    return derived(derived(seed, tree), _FOR_NODES)


@kernel
def draw_rows(seed: int, tree: int, rows: Offsets, draws: Bytes) -> None:
    """Write how often each row is in this tree's sample: a Poisson number with a mean of 1."""
    key = derived(derived(seed, tree), _FOR_ROWS)
    for i in range(rows.size):
        bits, count = _top_bits(derived(key, rows[i])), 0
        for step in range(MOST_DRAWS):
            count += bits >= _POISSON_STEPS[step]
        draws[i] = count


@inlined
def child_key(key: int, branch: int) -> int:
    return derived(key, branch)


@inlined
def swap_in_column(key: int, turn: int, columns: Ints) -> None:
    """Put a node's next column at `columns[turn]`, by one step of a Fisher-Yates shuffle.

    Taking the same steps backwards restores the order.
    """
    other = at(turn + _top_bits(derived(key, 2 + turn)) % (columns.size - turn))
    columns[at(turn)], columns[other] = columns[other], columns[at(turn)]


@kernel
def key_nodes(key_of_root: int, parent: Offsets, first_child: Offsets, keys: Offsets) -> None:
    """Write the key of each node of a tree, in which parents come before their children."""
    keys[0] = key_of_root
    for node in range(1, keys.size):
        keys[node] = child_key(keys[parent[node]], node - first_child[parent[node]])


@kernel
def shuffle_columns(keys: Offsets, orders: IntTable) -> None:
    """Fill each row of `orders` with all columns, in the order in which that node draws them."""
    for node in range(keys.size):
        for column in range(orders.shape[1]):
            orders[node, column] = column
        for turn in range(orders.shape[1]):
            swap_in_column(keys[node], turn, orders[node])

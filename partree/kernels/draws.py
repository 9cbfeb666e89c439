"""A forest's chance. Each draw is a hash of what it is for, so no rank or thread has to be told.

docs/forests.md defines the draws, since they decide the forest.
"""

import math

import numpy as np

from partree.kernels.arrays import Bits, Ints, IntTable, Offsets, at
from partree.kernels.jit import inlined, kernel

MOST_DRAWS = 15  # of one row for one tree. More would happen once in 5e13 times
ROWS, NODES = range(2)  # the two keys that are derived from a tree's

# A row is drawn as often as the number of these that its 53 random bits reach.
_POISSON_STEPS = (
    np.cumsum([1 / (math.e * math.factorial(count)) for count in range(MOST_DRAWS)]) * 2**53
).astype(np.int64)


@inlined
def derived(key: int, number: int) -> int:
    """The output of SplitMix64 at this place, from 0, after starting at `key`."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@inlined
def _top_bits(key: int) -> int:
    return (key >> 11) & (2**53 - 1)


@kernel
def root_key(seed: int, tree: int) -> int:
    return derived(derived(seed, tree), NODES)


@kernel
def draw_rows(seed: int, tree: int, rows: Offsets, draws: Bits) -> None:
    """How often each of these rows is in this tree's sample: a Poisson number with a mean of 1."""
    key = derived(derived(seed, tree), ROWS)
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
    """One step of a Fisher-Yates shuffle, which puts a node's next column at `columns[turn]`.

    Taking the same steps backwards restores the order.
    """
    other = at(turn + _top_bits(derived(key, 2 + turn)) % (columns.size - turn))
    columns[at(turn)], columns[other] = columns[other], columns[at(turn)]


@kernel
def key_nodes(key_of_root: int, parent: Offsets, first_child: Offsets, keys: Offsets) -> None:
    """The key of each node of a tree, whose parents come before their children."""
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

"""Send rows down tests: list entries while a tree grows, and whole rows when it predicts."""

from typing import NamedTuple

import numpy as np

from partree.kernels.arrays import Flags, Floats, FloatTable, Ints, Offsets, at
from partree.kernels.jit import inlined, kernel
from partree.kernels.scoring import NO_BRANCH


class Subsets(NamedTuple):
    """The categories that each node saw, in ascending order, and the branch that each takes."""

    starts: Offsets  # (nodes + 1,); a numeric test has none
    codes: Ints
    branches: Ints


class ListTests(NamedTuple):
    """The tests that one attribute has won, in terms of its keys on this rank."""

    won: Flags  # by open node
    first_right_key: Offsets
    missing_key: int
    missing_branch: Ints
    subsets: Subsets


class Routes(NamedTuple):
    """A tree as prediction reads it."""

    feature: Ints  # the row of the value table that the node tests; negative in a leaf
    first_child: Offsets
    cut: Floats
    missing_branch: Ints
    unseen_branch: Ints  # NO_BRANCH: such a row stops here
    subsets: Subsets


@inlined
def category_branch(subsets: Subsets, node: int, code: int) -> int:
    place, size = subsets.starts[node], subsets.starts[node + 1] - subsets.starts[node]
    while size > 1:
        half = size >> 1
        place += half * (subsets.codes[at(place + half)] <= code)
        size -= half
    return int(subsets.branches[place]) if subsets.codes[place] == code else NO_BRANCH


@inlined
def entry_branch(tests: ListTests, node: int, key: int) -> int:
    if tests.subsets.starts[at(node)] < tests.subsets.starts[at(node + 1)]:
        return category_branch(tests.subsets, node, key)
    if key == tests.missing_key:
        return int(tests.missing_branch[at(node)])
    return int(key >= tests.first_right_key[at(node)])


@kernel
def route_rows(routes: Routes, values: FloatTable, nodes: Offsets) -> None:
    """The node at which each row ends. `values` is (features, rows), with codes as floats."""
    for row in range(nodes.size):
        node = 0
        while routes.feature[at(node)] >= 0:
            value = values[at(routes.feature[at(node)]), row]
            cut = routes.cut[at(node)]
            if np.isnan(cut):
                branch = category_branch(routes.subsets, node, int(value))
            elif np.isnan(value):
                branch = routes.missing_branch[node]
            else:
                branch = int(value > cut)
            if branch == NO_BRANCH:
                branch = routes.unseen_branch[node]
                if branch == NO_BRANCH:
                    break
            node = routes.first_child[at(node)] + branch
        nodes[row] = node

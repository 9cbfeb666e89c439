"""Send rows down tests: list entries while a tree grows, and whole rows when it predicts.

__init__.py defines entry, key and code.
"""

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
    first_right_key: Offsets  # the least key above the node's cut
    missing_key: int
    missing_branch: Ints
    subsets: Subsets


class Tests(NamedTuple):
    """Each node's test: `x <= cut` goes left, or where the cut is NaN, `subsets` decide."""

    cut: Floats
    missing_branch: Ints
    subsets: Subsets


class Routes(NamedTuple):
    """A tree as prediction reads it."""

    feature: Ints  # the row of the value table that the node tests; negative in a leaf
    first_child: Offsets
    tests: Tests
    unseen_branch: Ints  # for a value that the test names no branch for. NO_BRANCH: it stops here


@inlined
def category_branch(subsets: Subsets, node: int, code: int) -> int:
    """Find a category's branch by bisection. It is NO_BRANCH if the node did not see it."""
    member, size = subsets.starts[node], subsets.starts[node + 1] - subsets.starts[node]
    while size > 1:
        half = size >> 1
        member += half * (subsets.codes[at(member + half)] <= code)
        size -= half
    return int(subsets.branches[member]) if subsets.codes[member] == code else NO_BRANCH


@inlined
def entry_branch(tests: ListTests, node: int, key: int) -> int:
    """Return the branch of a list entry with this key, in a node that its attribute won."""
    if tests.subsets.starts[at(node)] < tests.subsets.starts[at(node + 1)]:
        return category_branch(tests.subsets, node, key)
    if key == tests.missing_key:
        return int(tests.missing_branch[at(node)])
    return int(key >= tests.first_right_key[at(node)])


@kernel
def route_rows(routes: Routes, values: FloatTable, travelling: Ints, nodes: Offsets) -> None:
    """Move each row from its node to where it ends. `values` is (features, rows), codes included.

    As many rows as `travelling` holds take a step in turn. Their loads overlap, and a cut needs no
    jump, which could not be predicted.
    """
    for start in range(0, nodes.size, travelling.size):
        size = 0
        for row in range(start, min(start + travelling.size, nodes.size)):
            travelling[at(size)] = row
            size += routes.feature[at(nodes[row])] >= 0
        while size:
            for i in range(size):
                row = travelling[i]
                node = nodes[at(row)]
                value = values[at(routes.feature[at(node)]), at(row)]
                cut = routes.tests.cut[at(node)]
                branch = int(value > cut)
                if np.isnan(value) | np.isnan(cut):
                    branch = branch_of(routes.tests, node, value)
                    branch = routes.unseen_branch[node] if branch == NO_BRANCH else branch
                    if branch == NO_BRANCH:
                        travelling[i] = -1
                        continue
                node = routes.first_child[at(node)] + branch
                nodes[at(row)] = node
                travelling[i] = row | routes.feature[at(node)] >> 31  # -1 at a leaf
            # Rows that have ended are dropped in a loop of their own. In the one above, each row's
            # loads would wait until the processor knew where the row before it is stored.
            kept = 0
            for i in range(size):
                row = travelling[at(kept)] = travelling[i]
                kept += row >= 0
            size = kept


@kernel
def take_branches(tests: Tests, nodes: Offsets, values: Floats, branches: Ints) -> None:
    """Put each value to the test of its node, and write the branch that it takes."""
    for i in range(values.size):
        branches[i] = branch_of(tests, nodes[i], values[i])


@inlined
def branch_of(tests: Tests, node: int, value: float) -> int:
    """Return a value's branch at a node, or NO_BRANCH if the test names none for it."""
    if np.isnan(tests.cut[node]):
        return category_branch(tests.subsets, node, int(value))
    return branch_of_number(value, tests.cut[node], tests.missing_branch[node])


@inlined
def branch_of_number(value: float, cut: float, missing_branch: int) -> int:
    return missing_branch if np.isnan(value) else int(value > cut)

"""Pruning, done slowly on the oracle's nodes."""

import math
from fractions import Fraction
from itertools import product

from tests.oracle import Node


def errors(counts, of=None):
    """Among the rows `of`, if these counts decide."""
    of = counts if of is None else of
    return sum(of.values()) - of.get(max(sorted(counts), key=counts.get), 0)


def subtrees(node):
    yield Node(node.counts)
    if node.children:
        for children in product(*(list(subtrees(child)) for child in node.children)):
            yield node._replace(children=children)


def leaves(node):
    return [leaf for child in node.children for leaf in leaves(child)] if node.children else [node]


def weakest_links(root):
    """(cp, splits, relative error) at each corner of the lower hull of all subtrees."""
    least = {}
    for tree in subtrees(root):
        size, risk = len(leaves(tree)), sum(errors(leaf.counts) for leaf in leaves(tree))
        least[size] = min(risk, least.get(size, risk))
    size, steps = 1, []
    while True:
        gains = [(Fraction(least[size] - r, n - size), n) for n, r in least.items() if n > size]
        alpha, larger = max([*gains, (0, 0)])
        steps.append((alpha / least[1], size - 1, least[size] / least[1]))
        if not alpha:
            return steps
        size = larger


def rows_of_children(node, table, rows):
    def side(value):
        if isinstance(node.test[0], set):
            return int(value in node.test[1])
        return node.test[1] if math.isnan(value) else int(value > node.test[0])

    return [[row for row in rows if side(table[node.column][row]) == own] for own in (0, 1)]


def public(node, table, rows):
    """The cheapest subtree by PUBLIC's cost, and its bits."""
    total, k = len(rows), len(node.counts)
    as_leaf = 1 + sum(n * math.log2(total / n) for n in node.counts.values())
    as_leaf += (k - 1) / 2 * math.log2(total / 2) + math.log2(
        math.pi ** (k / 2) / math.gamma(k / 2)
    )
    if not node.children:
        return node, as_leaf
    cells = [table[node.column][row] for row in rows]
    values = len({cell if cell == cell else None for cell in cells})
    tests = 2**values - 2 if isinstance(node.test[0], set) else values - 1
    parts = zip(node.children, rows_of_children(node, table, rows), strict=True)
    children, bits = zip(*(public(child, table, own) for child, own in parts), strict=True)
    as_inner = 1 + math.log2(len(table) - 1) + math.log2(tests) + sum(bits)
    if as_leaf <= as_inner + 1e-9:
        return Node(node.counts), as_leaf
    return node._replace(children=children), as_inner

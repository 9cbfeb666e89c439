"""A model as plain tests that SQL, PMML and ONNX can all express.

The tests spell out where a missing or new value goes, surrogates included, so a format needs no
rules of its own for that. An *outcome* is the number of the node or rule at which a row ends.

No test is negated, and a comparison with a missing value fails. So it makes no difference that SQL
and PMML call such a comparison unknown.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.data.schema import Column, Schema
from partree.errors import InputError
from partree.export.conditions import listed_codes
from partree.tree.answers import predictions_of
from partree.tree.splits import Splits
from partree.tree.tree import Tree


class Compare(NamedTuple):
    column: Column
    operator: Literal["<", "<=", ">", ">="]
    value: float  # finite


class Among(NamedTuple):
    """The test that a category is one of `words`."""

    column: Column
    words: list[str]  # at least one
    is_inside: bool = True  # or else present, and none of these


class Missing(NamedTuple):
    column: Column
    is_missing: bool = True


class Joined(NamedTuple):
    operator: Literal["and", "or"]
    tests: list[Any]  # of `Test`. An "or" of none always fails


Test = Compare | Among | Missing | Joined


class Choice(NamedTuple):
    """An if / elif / else: the first case whose test holds decides, or else `otherwise` does."""

    cases: list[tuple[Test, Any]]  # each leads to a Choice
    otherwise: int  # an outcome

    def outcomes(self) -> Iterator[int]:
        """Yield each outcome that a row can get, once."""
        for _, then in self.cases:
            yield from then.outcomes()
        yield self.otherwise


class Logic(NamedTuple):
    """A whole tree or rule set: the choice of an outcome, and what each outcome predicts."""

    choice: Choice
    predictions: pa.Array  # by outcome
    counts: NDArray[Any]  # likewise: weighted, by class. A regression has one, for the whole weight
    columns: list[Column]  # at least one


NEVER = Joined("or", [])


def tested_columns(trees: Sequence[Tree], schema: Schema) -> list[Column]:
    tested = np.unique(np.concatenate([tree.tested for tree in trees]))
    return [schema.columns[index] for index in tested]


def input_columns(trees: Sequence[Tree], schema: Schema) -> list[Column]:
    """Return the tested columns, or else the first, which tells a model the number of rows."""
    return tested_columns(trees, schema) or [schema.columns[0]]


def logic_of(tree: Tree, schema: Schema, format_name: str) -> Logic:
    """Translate a tree or its rule set. `format_name` is for the error if that cannot be done."""
    columns = input_columns([tree], schema)
    outcomes = (predictions_of(tree, schema.target), tree.outcome_counts)
    if tree.rules:
        *rules, _ = tree.rules.conditions
        cases = [
            (_joined("and", (_own_test(tree, schema, node) for node in nodes)), Choice([], number))
            for number, nodes in enumerate(rules)
        ]
        return Logic(Choice(cases, len(rules)), *outcomes, columns)
    if tree.unseen == "spread" and len(tree) > 1:
        raise InputError(
            "a c45 tree sends a row with a missing or new value down every branch in part, which "
            f"the {format_name} export cannot do. Train with --rules, or with another algorithm"
        )
    return Logic(_choice(tree, schema, 0), *outcomes, columns)


def _choice(tree: Tree, schema: Schema, node: int) -> Choice:
    """Translate a node's subtree.

    The largest child's subtree goes on in the same choice, so choices nest only log2(nodes) deep.
    """
    cases = []
    while not tree.is_leaf[node]:
        children = range(tree.first_child[node], tree.first_child[node + 1])
        if tree.unseen == "stay":
            cases.append((_no_branch(tree.splits, node, schema), Choice([], node)))
        largest = max(children, key=tree.sizes.__getitem__)
        others = (child for child in children if child != largest)
        cases += [(_taken(tree, schema, child), _choice(tree, schema, child)) for child in others]
        node = largest
    return Choice([case for case in cases if case[0] is not NEVER], node)


def _own_test(tree: Tree, schema: Schema, child: int) -> Test:
    """Return the test of the branch that leads to `child`, without any fallback."""
    parent = int(tree.parent[child])
    return _branch(tree.splits, parent, child - int(tree.first_child[parent]), schema)


def _taken(tree: Tree, schema: Schema, child: int) -> Test:
    """Return the test that a row at the parent goes to `child`.

    It may go by the parent's own test, by the first surrogate that has a branch for it, or, if none
    has, because this is the largest branch.
    """
    parent, surrogates = int(tree.parent[child]), tree.surrogates
    branch = child - int(tree.first_child[parent])
    ways = [_own_test(tree, schema, child)]
    undecided = [_no_branch(tree.splits, parent, schema)]
    for place in range(*surrogates.node.searchsorted([parent, parent + 1])):
        side = branch ^ int(surrogates.is_reversed[place])
        ways.append(_joined("and", [*undecided, _branch(surrogates.tests, place, side, schema)]))
        undecided.append(_no_branch(surrogates.tests, place, schema))
    if tree.unseen != "stay" and tree.largest_branch[parent] == branch:
        ways.append(_joined("and", undecided))
    return _joined("or", ways)


def _branch(splits: Splits, place: int, branch: int, schema: Schema) -> Test:
    """Return the test that a value takes this branch of the split at `place`."""
    column = schema.columns[splits.column[place]]
    if column.has_codes:
        codes, branches = listed_codes(splits, place)
        return _coded(column, codes[branches == branch].tolist())
    side = _side(column, float(splits.cut[place]), is_above=bool(branch))
    if splits.missing_branch[place] == branch:
        return _joined("or", [side, Missing(column)])
    return side


def _no_branch(splits: Splits, place: int, schema: Schema) -> Test:
    """Return the test that the split at `place` has no branch for a value."""
    column = schema.columns[splits.column[place]]
    if not column.has_codes:
        return Missing(column) if splits.missing_branch[place] < 0 else NEVER
    codes = set(listed_codes(splits, place)[0].tolist())
    if not column.is_categorical:
        return _coded(column, sorted(set(range(column.n_codes)) - codes))
    words = [column.categories[code] for code in sorted(codes - {column.missing_code})]
    other = Among(column, words, is_inside=False) if words else Missing(column, is_missing=False)
    return other if column.missing_code in codes else _joined("or", [other, Missing(column)])


def _coded(column: Column, codes: list[int]) -> Test:
    """Return the test that a value has one of these codes: of categories, bins or missing."""
    ways: list[Test] = [Missing(column)] if column.missing_code in codes else []
    codes = [code for code in codes if code != column.missing_code]
    if not codes:
        return _joined("or", ways)
    if column.edges is None:
        return _joined("or", [Among(column, [column.categories[code] for code in codes]), *ways])
    edges = (None, *column.edges, math.inf)
    for run in np.split(np.array(codes), np.flatnonzero(np.diff(codes) > 1) + 1):  # of neighbours
        low, high = edges[run[0]], edges[run[-1] + 1]
        ends = [
            _side(column, end, is_above)
            for end, is_above in ((low, True), (high, False))
            if end is not None
        ]
        ways.append(_joined("and", ends))
    return _joined("or", ways)


def _side(column: Column, cut: float, is_above: bool) -> Test:
    """Return the test `x > cut` or `x <= cut`, written without an infinity."""
    if cut == math.inf:
        return NEVER if is_above else Missing(column, is_missing=False)
    above = math.nextafter(cut, math.inf)
    if cut == -math.inf or (above <= sys.float_info.max and len(repr(above)) + 3 < len(repr(cut))):
        return Compare(column, ">=" if is_above else "<", above)  # the same test, in fewer digits
    return Compare(column, ">" if is_above else "<=", cut)


def _joined(operator: Literal["and", "or"], tests: Iterable[Test]) -> Test:
    """Join tests with "and" or "or", and flatten nested joins. An "and" needs at least one test.

    An "and" with NEVER is NEVER. An "or" leaves it out, since NEVER is itself an "or" of no tests.
    """
    parts: list[Test] = []
    for test in tests:
        if test is NEVER and operator == "and":
            return NEVER
        parts += test.tests if isinstance(test, Joined) and test.operator == operator else [test]
    if not parts:
        return NEVER
    return parts[0] if len(parts) == 1 else Joined(operator, parts)

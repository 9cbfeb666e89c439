"""What the HTML page needs to send a record down the tree, and to note where odd values go.

A value is *unlisted* at a test that has no branch for it: a category or a bin that the node did not
see in training, or a missing value. `Tree.unseen` says what then happens to the row.
"""

import math
from typing import Any

from partree.data.inference.words import BLANKS
from partree.data.schema import Column, Schema
from partree.export.conditions import listed_codes, quoted
from partree.export.marks import MISSING_AMONG_NUMBERS, Marks
from partree.export.outline import Entry
from partree.kernels.scoring import NO_BRANCH
from partree.tree.splits import Splits
from partree.tree.tree import Tree

Json = dict[str, Any]

_FATES_AT_A_TEST = {"stay": "stops here", "spread": "takes every branch in part"}


def routes_of(tree: Tree, schema: Schema, inner: list[int], marks: Marks) -> Json:
    """Return the tests and columns for page_trace.js. `inner` has the nodes that show children."""
    surrogates = tree.surrogates
    tests: dict[int, Json] = {
        node: _test(tree.splits, node) | {"largest": tree.largest_branch.item(node)}
        for node in inner
    }
    for place, node in enumerate(surrogates.node.tolist()):
        if node in tests:
            own = _test(surrogates.tests, place) | {
                "isReversed": surrogates.is_reversed.item(place)
            }
            tests[node].setdefault("surrogates", []).append(own)
    return {
        "unseen": tree.unseen,
        "blanks": [*BLANKS, *marks.words],
        "missingAmongNumbers": MISSING_AMONG_NUMBERS,
        "columns": {index: _column(schema.columns[index], marks) for index in tree.tested.tolist()},
        "tests": tests,
    }


def unlisted_note(tree: Tree, schema: Schema, entry: Entry) -> str:
    """Return a node's note on where unlisted values go, or "".

    The note is on the child that takes them. If no one child does, it is on the node with the test.
    """
    if tree.unseen in _FATES_AT_A_TEST:
        unlisted = "" if entry.is_end else _unlisted(tree.splits, entry.node, schema)
        name = quoted(schema.columns[tree.splits.column[entry.node]].name)
        return unlisted and f"{unlisted} {name} {_FATES_AT_A_TEST[tree.unseen]}"
    test = entry.parent
    if not entry.node or entry.node != tree.first_child[test] + tree.largest_branch[test]:
        return ""
    first, stop = tree.surrogates.node.searchsorted([test, test + 1])
    unlisted = _unlisted(tree.splits, test, schema)
    return unlisted and f"also {unlisted}{', if no surrogate decides' if first < stop else ''}"


def _unlisted(splits: Splits, node: int, schema: Schema) -> str:
    """Name the values for which a node's test has no branch, or return ""."""
    column = schema.columns[splits.column[node]]
    if not column.has_codes:
        return "missing" if splits.missing_branch[node] == NO_BRANCH else ""
    codes = listed_codes(splits, node)[0]
    kinds = [] if column.missing_code in codes else ["missing"]
    if column.is_categorical or (codes != column.missing_code).sum() < column.missing_code:
        kinds.append("unlisted")
    return " or ".join(kinds)


def _test(splits: Splits, place: int) -> Json:
    test: Json = {"column": splits.column.item(place)}
    if not math.isnan(cut := splits.cut.item(place)):
        return test | {"cut": _number(cut), "missing": splits.missing_branch.item(place)}
    codes, branches = listed_codes(splits, place)
    return test | {"codes": codes.tolist(), "branches": branches.tolist()}


def _column(column: Column, marks: Marks) -> Json:
    own: Json = {"name": quoted(column.name), "kind": column.kind}
    if column.is_categorical:
        return own | {"categories": column.categories}
    edges = None if column.edges is None else list(map(_number, column.edges))
    return own | {
        "edges": edges,
        "marks": list(map(_number, marks.values(column) if marks else ())),
    }


def _number(value: float) -> float | str:
    """Write an infinity as a word, which JSON can hold and JavaScript's `Number` reads."""
    return value if math.isfinite(value) else str(value).replace("inf", "Infinity")

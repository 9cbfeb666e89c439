"""What a branch, or several on the same column, ask of that column, and how that is worded.

A *code* is the number of a category or of a bin, and missing has the last one. A column's *grain*
is the precision of its values, which lets short_cuts.py print a cut in fewer digits.
"""

import json
import math
import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column, Schema
from partree.export.short_cuts import Bound, shortest_bound
from partree.tree.splits import Splits
from partree.tree.tree import Tree

_MICROSECONDS_A_DAY = 86_400 * 10**6
_NEEDS_QUOTES = re.compile(r'[,{}"]|^\s|\s$|^$|^missing$')
_MOST_CATEGORIES_LISTED = 6  # where a longer list may be summed up
_CATEGORIES_IN_A_SUMMARY = 3


@dataclass(frozen=True)
class Condition:
    """The values of one column that pass: some categories or bins, or `low < x <= high`."""

    column: int
    takes_missing: bool
    codes: frozenset[int] | None = None  # without the code for missing
    low: float | None = None  # infinite if only missing values pass
    high: float | None = None

    def __and__(self, other: "Condition") -> "Condition":
        """Return the values that pass both conditions, which must be on the same column."""
        takes_missing = self.takes_missing and other.takes_missing
        if self.codes is not None and other.codes is not None:
            return Condition(self.column, takes_missing, self.codes & other.codes)
        low = max((cut for cut in (self.low, other.low) if cut is not None), default=None)
        high = min((cut for cut in (self.high, other.high) if cut is not None), default=None)
        return Condition(self.column, takes_missing, low=low, high=high)


def listed_codes(splits: Splits, place: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the codes that the test at this place lists, and the branch of each."""
    members = slice(*splits.subsets.starts[place : place + 2])
    return splits.codes[members], splits.code_branches[members]


def branch_condition(tree: Tree, schema: Schema, child: int) -> Condition:
    """Return the condition of the branch that leads to `child`."""
    splits, node = tree.splits, tree.parent.item(child)
    branch = child - tree.first_child.item(node)
    index = splits.column.item(node)
    column = schema.columns[index]
    if column.has_codes:
        listed, branches = listed_codes(splits, node)
        codes = frozenset(listed[branches == branch].tolist())
        return Condition(index, column.missing_code in codes, codes - {column.missing_code})
    cut, takes_missing = splits.cut.item(node), splits.missing_branch.item(node) == branch
    if branch:
        return Condition(index, takes_missing, low=cut)
    return Condition(index, takes_missing, high=None if cut == math.inf else cut)


def condition_of(tree: Tree, schema: Schema, child: int) -> str:
    """Word the branch that leads to `child`."""
    return in_words(branch_condition(tree, schema, child), tree, schema)


def in_words(condition: Condition, tree: Tree, schema: Schema) -> str:
    """Word a condition in full, with every category, so that a reader can apply it."""
    column = schema.columns[condition.column]
    name = quoted(column.name)
    if condition.codes == frozenset() or condition.low == math.inf:
        return f"{name} is missing" if condition.takes_missing else f"{name} in {{}}"
    if condition.codes is None:
        low, high = (
            _cut_bound(cut, column, tree, schema) for cut in (condition.low, condition.high)
        )
        test = _range(column, low, high)
    elif column.is_categorical:
        words = [quoted(column.categories[code]) for code in sorted(condition.codes)]
        test = f"{name} = {words[0]}" if len(words) == 1 else f"{name} in {{{', '.join(words)}}}"
    else:
        test = _bin_ranges(condition.codes, column, schema)
    return f"{test} or missing" if condition.takes_missing else test


def is_long_list(condition: Condition, schema: Schema) -> bool:
    is_list = schema.columns[condition.column].is_categorical
    return is_list and len(condition.codes or ()) > _MOST_CATEGORIES_LISTED


def summed_up(condition: Condition, schema: Schema) -> str:
    """Word a long list of categories as its size and a few examples.

    The size comes first, so that a picture which clips the text keeps it.
    """
    column, codes = schema.columns[condition.column], sorted(condition.codes or ())
    examples = (quoted(column.categories[code]) for code in codes[:_CATEGORIES_IN_A_SUMMARY])
    verb = "is missing or" if condition.takes_missing else "is"
    return f"{quoted(column.name)} {verb} one of {len(codes):,}: {', '.join(examples)}, …"


def _cut_bound(cut: float | None, column: Column, tree: Tree, schema: Schema) -> Bound | None:
    """Return the test `x <= cut` in the form that is to be printed, or None for no cut."""
    if cut is None:
        return None
    bound = Bound(cut, is_strict=False)
    if tree.unseen == "surrogates":  # CART's midpoint belongs to the right
        bound = Bound(math.nextafter(cut, math.inf), is_strict=True)
    if column.kind != "numeric":
        return bound
    # C4.5 cuts at a value, and a rule puts a test to rows that never reached its node.
    is_midpoint = tree.unseen != "spread" and not tree.rules
    return shortest_bound(bound, schema.grains.get(column.name), is_midpoint)


def _bin_ranges(codes: frozenset[int], column: Column, schema: Schema) -> str:
    """Word a set of bins, as one range for each run of neighbours."""
    edges, grain = column.edges or (), schema.grains.get(column.name)

    def edge_above(code: int) -> Bound | None:
        if not 0 <= code < len(edges):
            return None
        bound = Bound(edges[code], is_strict=False)
        return (
            shortest_bound(bound, grain, is_midpoint=False) if column.kind == "numeric" else bound
        )

    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    runs = zip(firsts, lasts, strict=True)
    return " or ".join(_range(column, edge_above(a - 1), edge_above(b)) for a, b in runs)


def _range(column: Column, low: Bound | None, high: Bound | None) -> str:
    """Word the values that fail the test `low` and pass the test `high`. None is an open end."""
    name = quoted(column.name)
    if high is None:
        if low is None:
            return f"{name} is not missing"
        return f"{name} {'>=' if low.is_strict else '>'} {format_cut(low.number, column)}"
    below = f"{name} {'<' if high.is_strict else '<='} {format_cut(high.number, column)}"
    if low is None:
        return below
    return f"{format_cut(low.number, column)} {'<=' if low.is_strict else '<'} {below}"


def format_cut(cut: float, column: Column) -> str:
    """Write a number with every digit that it has, or a time to a tenth of a nanosecond."""
    if column.kind == "numeric" or not abs(cut) < 2**63:
        return repr(cut).removesuffix(".0")
    microseconds, rest = divmod(round(Fraction(cut) * 10**4), 10**4)
    moment = f"{np.datetime64(microseconds, 'us')}{rest:04}"
    day, clock = moment.rstrip("0").rstrip(".").split("T")
    if column.kind == "time":
        return clock
    return day if cut % _MICROSECONDS_A_DAY == 0 else f"{day} {clock}"


def amount_in_words(rows: float) -> str:
    """Write a number of rows, with up to two decimals, since C4.5 has fractions of rows."""
    return f"{rows:,.2f}".rstrip("0").rstrip(".")


def rows_in_words(rows: float) -> str:
    amount = amount_in_words(rows)
    return "1 row" if amount == "1" else f"{amount} rows"


def quoted(word: str) -> str:
    """Quote what could be taken for punctuation, and escape what a terminal would act on."""
    if word.isprintable() and not _NEEDS_QUOTES.search(word):
        return word
    escaped = json.dumps(word, ensure_ascii=False)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped)

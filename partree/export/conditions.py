"""A branch's condition in words."""

import json
import math
import re
from fractions import Fraction

import numpy as np

from partree.data.schema import Column, Grain, Schema
from partree.export.short_cuts import Bound, shortest_bound
from partree.tree.tree import Tree

_MICROSECONDS_A_DAY = 86_400 * 10**6
_NEEDS_QUOTES = re.compile(r'[,{}"]|^\s|\s$|^$|^missing$')


def condition_of(tree: Tree, schema: Schema, child: int) -> str:
    """That of the branch which leads to a node."""
    splits, node = tree.splits, int(tree.parent[child])
    branch = child - int(tree.first_child[node])
    column = schema.columns[splits.column[node]]
    name, grain = quoted(column.name), schema.grains.get(column.name)
    if column.has_codes:
        members = slice(*splits.subsets.starts[node : node + 2])
        codes = splits.codes[members][splits.code_branches[members] == branch].tolist()
        if column.edges is not None:
            return " or ".join(_bin_condition(name, column, grain, code) for code in codes)
        words = [quoted(column.categories[code]) for code in codes if code != column.missing_code]
        if not words:
            return f"{name} is missing"
        test = f"{name} = {words[0]}" if len(words) == 1 else f"{name} in {{{', '.join(words)}}}"
        return test + " or missing" * (len(words) < len(codes))
    cut = float(splits.cut[node])
    if cut == math.inf:
        return f"{name} is {'missing' if branch else 'not missing'}"
    bound = Bound(cut, is_strict=False)
    if tree.unseen == "surrogates":  # CART's midpoint belongs to the right
        bound = Bound(math.nextafter(cut, math.inf), is_strict=True)
    if column.kind == "numeric":
        # C4.5 cuts at a value, and a rule puts a test to rows that never reached its node.
        bound = shortest_bound(bound, grain, is_midpoint=tree.unseen != "spread" and not tree.rules)
    test = _comparison(name, column, bound, is_above=bool(branch))
    return test + " or missing" * int(splits.missing_branch[node] == branch)


def _bin_condition(name: str, column: Column, grain: Grain | None, code: int) -> str:
    edges = column.edges or ()
    if code == column.missing_code or not edges:
        return f"{name} is {'missing' if code else 'not missing'}"
    bounds = [Bound(edge, is_strict=False) for edge in edges[max(code - 1, 0) : code + 1]]
    if column.kind == "numeric":
        bounds = [shortest_bound(bound, grain, is_midpoint=False) for bound in bounds]
    test = _comparison(name, column, bounds[-1], is_above=code == len(edges))
    if len(bounds) == 1:
        return test
    return f"{format_cut(bounds[0].number, column)} {'<=' if bounds[0].is_strict else '<'} {test}"


def _comparison(name: str, column: Column, bound: Bound, is_above: bool) -> str:
    below, above = ("<", ">=") if bound.is_strict else ("<=", ">")
    return f"{name} {above if is_above else below} {format_cut(bound.number, column)}"


def format_cut(cut: float, column: Column) -> str:
    """A number with every digit that it has, or a time to a tenth of a nanosecond."""
    if column.kind == "numeric" or not abs(cut) < 2**63:
        return repr(cut).removesuffix(".0")
    microseconds, rest = divmod(round(Fraction(cut) * 10**4), 10**4)
    moment = f"{np.datetime64(microseconds, 'us')}{rest:04}"
    day, clock = moment.rstrip("0").rstrip(".").split("T")
    if column.kind == "time":
        return clock
    return day if cut % _MICROSECONDS_A_DAY == 0 else f"{day} {clock}"


def rows_in_words(rows: float) -> str:
    amount = f"{rows:,.2f}".rstrip("0").rstrip(".")
    return f"{amount} row{'s' * (amount != '1')}"


def quoted(word: str) -> str:
    """Quote what could be taken for punctuation, and escape what a terminal would act on."""
    if word.isprintable() and not _NEEDS_QUOTES.search(word):
        return word
    escaped = json.dumps(word, ensure_ascii=False)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in escaped)

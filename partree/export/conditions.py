"""A branch's condition in words."""

import json
import math
import re

import numpy as np

from partree.data.schema import Column, Schema
from partree.tree.tree import Tree

_MICROSECONDS_A_DAY = 86_400 * 10**6
_NEEDS_QUOTES = re.compile(r'[,{}"]|^\s|\s$|^$|^missing$')


def condition_of(tree: Tree, schema: Schema, child: int) -> str:
    """That of the branch which leads to a node."""
    splits, node = tree.splits, int(tree.parent[child])
    branch = child - int(tree.first_child[node])
    column = schema.columns[splits.column[node]]
    name = quoted(column.name)
    if column.has_codes:
        members = slice(*splits.subsets.starts[node : node + 2])
        codes = splits.codes[members][splits.code_branches[members] == branch].tolist()
        if column.edges is not None:
            return " or ".join(_bin_condition(name, column, code) for code in codes)
        words = [quoted(column.categories[code]) for code in codes if code != column.missing_code]
        if not words:
            return f"{name} is missing"
        test = f"{name} = {words[0]}" if len(words) == 1 else f"{name} in {{{', '.join(words)}}}"
        return test + " or missing" * (len(words) < len(codes))
    cut = float(splits.cut[node])
    if cut == math.inf:
        return f"{name} is {'missing' if branch else 'not missing'}"
    if tree.unseen == "surrogates":  # CART's midpoint belongs to the right
        return (
            f"{name} {'>=' if branch else '<'} {format_cut(math.nextafter(cut, math.inf), column)}"
        )
    test = f"{name} {'>' if branch else '<='} {format_cut(cut, column)}"
    return test + " or missing" * int(splits.missing_branch[node] == branch)


def _bin_condition(name: str, column: Column, code: int) -> str:
    edges = column.edges or ()
    if code == column.missing_code or not edges:
        return f"{name} is {'missing' if code else 'not missing'}"
    if code == len(edges):
        return f"{name} > {format_cut(edges[-1], column)}"
    above = f"{format_cut(edges[code - 1], column)} < " if code else ""
    return f"{above}{name} <= {format_cut(edges[code], column)}"


def format_cut(cut: float, column: Column) -> str:
    """Every digit that the cut has, so that the printed tree predicts as the model does."""
    if column.kind == "numeric" or not math.isfinite(cut):
        return repr(cut).removesuffix(".0")
    moment = np.datetime64(math.floor(cut), "us")
    day, clock = str(moment).rstrip("0").rstrip(".").split("T")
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

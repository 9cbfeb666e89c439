"""Recursive ID3 and equal-frequency bins on plain lists, which share no code with partree.

A table is a dict of lists: floats with NaN for missing, or text with None for missing.
"""

import functools
import json
import math
import sys
import tempfile
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

_TIE = Decimal("1e-18")  # logarithms have 28 digits


@functools.cache
def _n_log_n(count):
    return count * Decimal(count).ln() / Decimal(2).ln()


def entropy(counts):
    return (_n_log_n(sum(counts)) - sum(map(_n_log_n, counts))) / sum(counts)


def gain(branches):
    """`branches` has the class counts of each."""
    whole = sum(branches, Counter())
    left = sum(each.total() * entropy(each.values()) for each in branches)
    return entropy(whole.values()) - left / whole.total()


def gain_ratio(branches):
    return gain(branches) / entropy([each.total() for each in branches])


def edges(values, bins):
    """For each multiple of 1/bins, the value before the nearest gap between unequal values."""
    present = sorted(value for value in values if not math.isnan(value))
    gaps = [i for i in range(1, len(present)) if present[i - 1] < present[i]]
    found = set()
    for step in range(1, bins) if gaps else ():
        gap = min(reversed(gaps), key=lambda i: abs(i * bins - step * len(present)))
        found.add(max(present[gap - 1], -sys.float_info.max))  # JSON has no infinities
    return sorted(found)


def _discrete(values, bins):
    if not any(isinstance(value, float) for value in values):
        return values
    cuts = edges(values, bins)
    return [None if math.isnan(value) else sum(cut < value for cut in cuts) for value in values]


def grow(
    table, criterion="entropy", bins=10, max_depth=None, min_samples_split=2, min_samples_leaf=1
):
    """A node is (class counts, column, {value: node})."""
    labels, score = table["class"], {"entropy": gain, "gain-ratio": gain_ratio}[criterion]
    columns = {name: _discrete(values, bins) for name, values in table.items() if name != "class"}

    def count(rows):
        return Counter(labels[row] for row in rows)

    def node(rows, depth):
        counts, best, best_score = count(rows), (None, {}), -1
        if len(counts) > 1 and depth != max_depth and len(rows) >= min_samples_split:
            for name, values in columns.items():
                parts = defaultdict(list)
                for row in rows:
                    parts[values[row]].append(row)
                if len(parts) > 1 and min(map(len, parts.values())) >= min_samples_leaf:
                    merit = score(list(map(count, parts.values())))
                    if merit > best_score + _TIE:
                        best, best_score = (name, parts), merit
        name, parts = best
        return dict(counts), name, {value: node(part, depth + 1) for value, part in parts.items()}

    return node(range(len(labels)), 0)


def as_nodes(model):
    """partree's tree in the form that `grow` gives, by way of the model file."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.json"))
        document = json.loads(Path(folder, "model.json").read_text())
    schema, tree = document["schema"], document["tree"]
    nodes = []
    for counts, index in zip(tree["counts"], tree["column"], strict=True):
        pairs = zip(schema["target"]["classes"], counts, strict=True)
        name = schema["columns"][index]["name"] if index >= 0 else None
        nodes.append(({label: count for label, count in pairs if count}, name, {}))
    children, codes = iter(nodes[1:]), iter(tree["codes"])
    for node, index, branches in zip(nodes, tree["column"], tree["n_branches"], strict=True):
        column = schema["columns"][index]
        values = column.get("categories") or range(len(column.get("edges", ())) + 1)
        for _ in range(branches):
            node[2][[*values, None][next(codes)]] = next(children)
    return nodes[0]

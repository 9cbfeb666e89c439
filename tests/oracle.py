"""A slow, recursive learner in exact arithmetic, which shares no code with partree.

A table is a dict of lists: floats with NaN for missing, or text with None for missing.
"""

import json
import math
import tempfile
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple


class Node(NamedTuple):
    counts: dict
    column: str | None = None
    test: object = None  # (cut, side of missing values or None), or each side's categories
    children: tuple = ()
    sums: dict | None = None  # of a regression or a weighted tree: its rows, and any numbers


def gini(left, right):
    return sum(Fraction(sum(n * n for n in side.values()), side.total()) for side in (left, right))


def entropy(left, right):
    """2 to the power of minus the split's entropy in all, which orders splits the same way."""
    return math.prod(
        Fraction(math.prod(n**n for n in side.values()), side.total() ** side.total())
        for side in (left, right)
    )


def grow(table, criterion="gini", max_depth=None, min_samples_split=2, min_samples_leaf=1):
    labels, score = table["class"], {"gini": gini, "entropy": entropy}[criterion]

    def count(rows):
        return Counter(labels[row] for row in rows)

    def node(rows, depth):
        counts, best = count(rows), None
        if len(counts) == 1 or depth == max_depth or len(rows) < min_samples_split:
            return Node(dict(counts))
        for name, values in table.items():
            if name == "class":
                continue
            if any(isinstance(value, float) for value in values):
                tests = cuts(values, rows)
            else:
                tests = subsets(values, rows, count, score, min_samples_leaf)
            for test, left in tests:
                right = rows - left
                if min(len(left), len(right)) >= min_samples_leaf:
                    merit = score(count(left), count(right))
                    if best is None or merit > best[0]:
                        best = (merit, name, test, (left, right))
        if best is None:
            return Node(dict(counts))
        return Node(dict(counts), best[1], best[2], tuple(node(s, depth + 1) for s in best[3]))

    return node(set(range(len(labels))), 0)


def cuts(values, rows):
    """Every test of a numeric column, in the order that breaks ties."""
    missing = {row for row in rows if math.isnan(values[row])}
    distinct = sorted({values[row] for row in rows - missing})
    for low, high in zip(distinct, distinct[1:], strict=False):  # noqa: RUF007
        middle = (low + high) / 2
        cut = middle if low <= middle < high else low
        left = {row for row in rows if values[row] <= cut}
        yield (cut, 1 if missing else None), left
        if missing:
            yield (cut, 0), left | missing
    if missing and distinct:
        yield (math.inf, 1), rows - missing


def subsets(values, rows, count, score, min_leaf, mean=None):
    """Every subset that is tried, in order. A regression gives the `mean` of a set of rows."""
    words = sorted({values[row] for row in rows}, key=lambda word: (word is None, word))
    members = {word: {row for row in rows if values[row] == word} for word in words}
    classes = [] if mean else sorted(count(rows))

    def share(rows):
        return Fraction(count(rows)[classes[0]], count(rows).total())

    def rows_of(chosen):
        return set().union(*(members[word] for word in chosen))

    def merit(chosen):
        return score(count(rows_of(chosen)), count(rows - rows_of(chosen)))

    if mean or len(classes) == 2:
        order = sorted(words, key=lambda word: (mean or share)(members[word]))
        tried = [order[:size] for size in range(1, len(order))]
    elif len(words) <= 10:
        masks = range(1, 2 ** (len(words) - 1))
        tried = [[word for bit, word in enumerate(words) if mask >> bit & 1] for mask in masks]
    else:
        tried, chosen = [], []
        while True:
            steps = [[*chosen, word] for word in words if word not in chosen]
            steps = [step for step in steps if len(rows - rows_of(step)) >= min_leaf]
            chosen = max(steps, key=merit, default=None)
            if chosen is None or (tried and merit(chosen) <= merit(tried[0])):
                break
            if len(rows_of(chosen)) >= min_leaf:
                tried = [chosen]
    for chosen in tried:
        yield (set(chosen), set(words) - set(chosen)), rows_of(chosen)


def predict(node, row):
    while node.children:
        value = row[node.column]
        larger = int(sum(node.children[1].counts.values()) > sum(node.children[0].counts.values()))
        if isinstance(node.test[0], set):
            side = next((side for side in (0, 1) if value in node.test[side]), larger)
        elif math.isnan(value):
            side = larger if node.test[1] is None else node.test[1]
        else:
            side = int(value > node.test[0])
        node = node.children[side]
    return max(sorted(node.counts), key=node.counts.get)


def stored(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.json")
        return json.loads((Path(folder) / "model.json").read_text())


def nodes_of(model):
    """A model's tree in the oracle's form, read from its file as docs/model-format.md says."""
    document = stored(model)
    tree, schema = document["tree"], document["schema"]
    nodes, children_end, codes_end = {}, len(tree["column"]), len(tree["codes"])
    for i in reversed(range(len(tree["column"]))):
        named = zip(schema["target"]["classes"] or ["weight"], tree["counts"][i], strict=True)
        counts = {label: count for label, count in named if count}
        sums = {key: tree[key][i] for key in ("rows", "means", "squared_errors") if key in tree}
        if not tree["n_branches"][i]:
            nodes[i] = Node(counts, sums=sums or None)
            continue
        column = schema["columns"][tree["column"][i]]
        if column["kind"] == "categorical":
            words = [*column.get("categories", ()), None]
            test = tuple(set() for _ in range(tree["n_branches"][i]))
            for place in range(codes_end - tree["n_codes"][i], codes_end):
                test[tree["code_branches"][place]].add(words[tree["codes"][place]])
            codes_end -= tree["n_codes"][i]
        else:
            side = tree["missing_branch"][i]
            test = (float(tree["cut"][i]), None if side < 0 else side)
        children = range(children_end - tree["n_branches"][i], children_end)
        children_end = children.start
        nodes[i] = Node(counts, column["name"], test, tuple(map(nodes.pop, children)), sums or None)
    return nodes[0]

"""Seeded random tables, full of ties, and the tables that break other learners."""

import math

import numpy as np
import pyarrow as pa

ALGORITHMS = ("auto", "sliq-r", "sliq-d", "sprint", "scalparc")  # those with lists
BINARY = (*ALGORITHMS, "rainforest", "boat")
NAN, INF = math.nan, math.inf
_EXTREMES = [-INF, -1.7e308, -1.0, -0.0, 0.0, 5e-324, 1.0, 1 + 2**-52, 1.6e308, 1.7e308, INF]


def random_case(seed, most_rows=120):
    """A table, and tree options."""
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(2, most_rows))
    classes = int(rng.choice([2, 2, 2, 3, 4, 7, 30]))
    labels = rng.integers(classes, size=rows)
    table = {f"x{i}": _random_column(rng, labels) for i in range(rng.integers(1, 5))}
    table["class"] = [f"c{label:02}" for label in labels]
    options = {
        "criterion": str(rng.choice(["gini", "entropy"])),
        "max_depth": [None, None, 1, 3][rng.integers(4)],
        "min_samples_split": int(rng.choice([2, 2, 7])),
        "min_samples_leaf": int(rng.choice([1, 1, 2, 5])),
    }
    return table, options


def _random_column(rng, labels):
    rows, kind = len(labels), rng.integers(5)
    missing = rng.random(rows) < rng.choice([0, 0, 0.1, 0.5])
    spread = int(rng.choice([1, 2, 3, 6, 14]))
    codes = (labels * rng.integers(2) + rng.integers(spread, size=rows)) % 15
    if kind == 0:
        return [None if gap else f"w{code:02}" for code, gap in zip(codes, missing, strict=True)]
    values = [
        codes - 2.0,
        rng.normal(labels, 2).astype(np.float32),
        rng.normal(labels, 2) * 1e-9 + 1,
        rng.choice(_EXTREMES, rows),
    ][kind - 1]
    return np.where(missing, NAN, values).tolist()


SUMMED = ("squared-error", "poisson", "exposure", "gini", "entropy")  # kinds of tree with sums
NUMBERS = ("whole", "real", "offset", "high outlier", "low outlier")


def random_summed_case(seed, kind, numbers=None, most_rows=60, categories=0):
    """A table and tree options for a regression, or for weighted classes.

    With `categories`, it has a column of up to so many, which may or may not tell the target.
    """
    rng = np.random.default_rng([seed, SUMMED.index(kind)])
    table, options = random_case(int(rng.integers(2**32)), most_rows)
    labels = np.array([int(label[1:]) for label in table["class"]])
    rows, is_whole = len(labels), rng.random() < 0.5
    if categories:
        codes = rng.integers(categories, size=rows)
        labels = np.where(rng.random(rows) < rng.choice([0.2, 0.6, 1]), labels, codes % 2 * 4)
        table["code"] = [f"w{code}" if code else None for code in codes]
    options["criterion"] = "poisson" if kind == "exposure" else kind
    if kind in ("gini", "entropy") or rng.random() < 0.5:
        table["weight"], options["weight"] = random_weights(rng, rows, is_whole), "weight"
    if kind in ("gini", "entropy"):
        return table, options
    numbers = numbers or ("whole" if is_whole else rng.choice(NUMBERS))
    targets = random_numbers(rng, labels % 5, numbers, is_count=kind != "squared-error")
    if kind == "exposure":
        table["years"], options["exposure"] = random_weights(rng, rows, is_whole), "years"
        targets *= np.array(table["years"]) > 0
    targets[1:][rng.random(rows - 1) < rng.choice([0, 0, 0.1])] = NAN
    return table | {"class": targets.tolist()}, options


def random_weights(rng, rows, is_whole):
    """Some may be 0, but not the first."""
    if is_whole:
        weights = rng.integers(1, rng.choice([2, 3, 6]) + 1, rows) * rng.choice([1.0, 1.0, 3.0])
    else:
        weights = [
            rng.uniform(0.1, 3, rows),
            10 ** rng.uniform(-3, 3, rows),
            rng.integers(1, 2**30, rows) * 1.0,
            rng.choice([0.1, 0.25, 0.7], rows),
        ][rng.integers(4)]
    weights[1:][rng.random(rows - 1) < rng.choice([0, 0.2])] = 0
    return weights.tolist()


def random_numbers(rng, signal, kind, is_count=False):
    """Targets of one of the kinds in NUMBERS."""
    if kind == "whole":
        noise = rng.poisson(rng.choice([0.1, 1]), len(signal))
        return signal + noise - (0.0 if is_count else 2.0)
    values = rng.normal(signal)
    values = values.clip(0) if is_count else values
    if kind == "offset":
        return 1e9 + values * rng.choice([1, 1e-3])
    if kind != "real":
        values[rng.integers(len(values))] = (
            -1e12 if kind == "low outlier" and not is_count else 1e12
        )
    return values


def take(table, rows):
    return {
        name: values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]
        for name, values in table.items()
    }


def large_mixed(rows=20_000, classes=3, seed=0):
    """Enough rows for the block filters, dense count tables and every pass of the sort."""
    rng = np.random.default_rng(seed)
    table = {
        "narrow": rng.normal(size=rows).astype(np.float32),
        "wide": rng.normal(size=rows),
        "few": rng.integers(3, size=rows).astype(float),
        "ages": rng.integers(90, size=rows).astype(float),
        "gappy": np.where(rng.random(rows) < 0.2, NAN, rng.integers(400, size=rows)),
    }
    codes = rng.integers(13, size=rows)
    signal = table["narrow"] + table["wide"] * (table["few"] - 1) + table["ages"] / 60 + codes % 3
    signal += np.isnan(table["gappy"]) + rng.normal(size=rows) / 2
    table["word"] = np.array([f"w{code:02}" for code in range(13)])[codes]
    table["class"] = np.array([f"c{i:02}" for i in range(classes)])[signal.astype(int) % classes]
    return table


def large_summed(kind, rows=20_000, seed=0, numbers="real", is_whole=False):
    """`large_mixed`, for a regression or with weights, and the options that say so."""
    rng = np.random.default_rng([seed, SUMMED.index(kind)])
    table = large_mixed(rows, 2 + seed % 3, seed)
    options = {"criterion": "poisson" if kind == "exposure" else kind}
    if kind in ("gini", "entropy") or seed % 2:
        table["weight"], options["weight"] = np.array(random_weights(rng, rows, is_whole)), "weight"
    if kind not in ("gini", "entropy"):
        signal = np.unique(table["class"], return_inverse=True)[1] + (table["narrow"] > 0)
        table["class"] = random_numbers(rng, signal, numbers, is_count=kind != "squared-error")
    if kind == "exposure":
        table["years"], options["exposure"] = np.array(random_weights(rng, rows, is_whole)), "years"
        table["class"] *= table["years"] > 0
    return table, options


def with_closed_leaves(seed, rows=4000):
    """Some rows are of one class for certain, so that their leaves close early."""
    table = large_mixed(rows, 2 + seed % 2, seed)
    is_certain = (table["narrow"] > 1.2) | (table["ages"] < 8)
    return table | {"class": np.where(is_certain, "c00", table["class"])}


def by_a_clear_rule(rows, seed=0, has_shifted=False):
    """Any sample shows BOAT the right tree, until the rule shifts."""
    rng = np.random.default_rng(seed)
    x, z, codes = rng.random(rows).round(2), rng.random(rows), rng.integers(5, size=rows)
    is_a = x + z > 1 if has_shifted else (x > 0.5) & (codes > 0)
    word, labels = np.array(list("vwxyz"))[codes], np.where(is_a, "A", "B")
    return pa.table({"x": x, "z": z, "word": word, "class": labels})


def _one_class_each(*values):
    return {"x": [float(value) for value in values], "class": list("abc"[: len(values)])}


# An unpruned tree makes no training error on these.
SEPARABLE = {
    "tiny": _one_class_each(1e-9, 2e-9),
    "past float32": _one_class_each(16777216, 16777217),
    "unix times": _one_class_each(1_700_000_000, 1_700_000_030),
    "midpoint overflows": _one_class_each(1.6e308, 1.7e308),
    "midpoint overflows below": _one_class_each(-1.7e308, -1.6e308),
    "neighbouring floats": _one_class_each(1.0000000000000002, 1.0000000000000004),
    "infinities": _one_class_each(-INF, 0, INF),
    "both infinities": _one_class_each(-INF, INF),
    "missing against present": {"x": [1.0, 1.0, NAN, NAN], "class": list("aabb")},
    "xor": {"x": [0.0, 0.0, 1.0, 1.0], "z": [0.0, 1.0, 0.0, 1.0], "class": list("abba")},
    "one row": _one_class_each(1),
    "one class": {"x": [1.0, 2.0, 3.0], "class": list("aaa")},
}
ALTERNATING = {"x": np.arange(1500.0), "class": np.arange(1500) % 2}


def many_open_nodes(bits=17):
    """Parity: no split gains anything, so the last level has 2 ** (bits - 1) open nodes."""
    rows = np.arange(2**bits)
    table = {f"bit{bit}": (rows >> bit & 1).astype(np.float32) for bit in range(bits)}
    return table | {"class": sum(table.values()).astype(int) % 2}


def many_categories(categories, rows=15_000):
    rng = np.random.default_rng(categories)
    codes = rng.integers(categories, size=rows)
    labels = np.where(rng.random(rows) < 0.7, codes % 3, rng.integers(3, size=rows))
    return {"code": np.array([f"w{code}" for code in range(categories)])[codes], "class": labels}

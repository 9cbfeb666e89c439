"""Models, each with new rows that have missing values, new categories and the cuts' own values."""

import datetime
import functools
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute

import partree
from tests import oracle
from tests.tables import ALTERNATING, SEPARABLE, large_mixed

AWKWARD = ["a, b", 'say "x"', "two\nlines", "<script>alert(1)</script>", "'; DROP TABLE t; --"]
AWKWARD += ["é北京", "back\\slash", "&amp;", " padded ", "plain", "two words"]
ODD_NAME = 'it\'s a "name" <b>&\\ 名'
_WAYS = {
    "binary": {},
    "unpruned": {"prune": "none", "max_depth": 9, "class_weight": "balanced"},
    "id3": {"algorithm": "id3", "bins": 4, "max_depth": 4},
    "cart": {"algorithm": "cart", "cp": 0.002, "folds": 0},
    "cart in bins": {"algorithm": "cart", "bins": 6, "folds": 0},
    "rules": {"algorithm": "c45", "rules": True},
    "one leaf": {"max_depth": 0},
}
# Their target is a number, and those that name them have the columns "weight" and "years".
_NUMBER_WAYS = {
    "regression": {"task": "regression", "weight": "weight", "prune": "none", "max_depth": 6},
    "poisson": {"exposure": "years", "prune": "none", "max_depth": 4},
    "cart regression": {"task": "regression", "algorithm": "cart", "folds": 0},
    "one mean": {"task": "regression", "max_depth": 0},
}
_WAYS |= _NUMBER_WAYS | {"weighted": {"weight": "weight", "prune": "likelihood"}}
_HARD = {name: table for name, table in SEPARABLE.items() if not name.startswith("one")}
CASES = [*_WAYS, "deep", "dates", "far means", *_HARD]


def mixed(seed, words):
    table, rng = large_mixed(700, seed=seed), np.random.default_rng(seed)
    codes = rng.integers(len(words), size=700)
    table[ODD_NAME] = np.where(rng.random(700) < 0.1, None, np.array(words, object)[codes])
    table["flag"] = pa.array(table["wide"] > 0, mask=rng.random(700) < 0.1)
    table["class"] = np.where(codes % 4 == 0, "it's <odd>", table["class"])
    return pa.table({name: pa.array(cells, from_pandas=True) for name, cells in table.items()})


def _with_numbers(table, name):
    rng, rows = np.random.default_rng(3), len(table)
    weights, years = rng.uniform(0.1, 3, (2, rows))
    if name in _NUMBER_WAYS:
        level = np.unique(table["class"], return_inverse=True)[1] - table["narrow"].to_numpy()
        numbers = rng.poisson(years * np.exp(level / 2)) if name == "poisson" else level
        table = table.drop_columns("class").append_column("class", pa.array(numbers))
    for role, cells in (("weight", weights), ("exposure", years)):
        if role in _WAYS[name]:
            table = table.append_column(_WAYS[name][role], pa.array(cells))
    return table


def _with_cuts(table, model):
    tree, columns = oracle.stored(model)["tree"], table.to_pydict()
    for row, (column, cut) in enumerate(list(zip(tree["column"], tree["cut"], strict=True))[:300]):
        name = table.column_names[column]
        if cut is not None and pa.types.is_float64(table[name].type):
            columns[name][row % len(table)] = float(cut)
    return pa.table(columns, table.schema)


@functools.cache
def case(name):
    """The model, the new rows, and its predictions for them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", partree.PartreeWarning)
        if name in _WAYS:
            table = mixed(0, AWKWARD)
            table = table.select([*(n for n in table.column_names if n != "class"), "class"])
            model = partree.train(_with_numbers(table, name), "class", **_WAYS[name])
            new = mixed(1, [*AWKWARD, "new"]).select(table.column_names)
            gaps = np.random.default_rng(2).random((new.num_columns, len(new), 1)) < 0.1
            cells = (
                pa.compute.if_else(gap[:, 0], None, c)
                for gap, c in zip(gaps, new.columns, strict=True)
            )
            new = _with_cuts(pa.table(list(cells), new.column_names), model)
        elif name == "far means":
            means = [-1e50, -2.0, 0.0, 1e33, 3e40, 2.0**160, 1e50 / 3]
            new = pa.table({"x": np.arange(7.0), "class": means})
            model = partree.train(new, "class", task="regression", min_samples_leaf=1, prune="none")
        else:
            table = _dates() if name == "dates" else _HARD.get(name, ALTERNATING)
            table = pa.table({n: pa.array(cells, from_pandas=True) for n, cells in table.items()})
            model = partree.train(table, "class", prune="none")
            new = pa.concat_tables([table, _with_cuts(table, model)])
        return model, new.drop_columns("class"), model.predict(new).tolist()


@functools.cache
def many_classes():
    """A model of 23 classes, of which the last by name are the largest, and its legend's texts."""
    names = ["<b>&amp;\\N", *(f"c{number:02}" for number in range(1, 23))]
    labels = np.repeat(np.arange(23), np.arange(2, 25))
    model = partree.train({"x": labels, "class": np.array(names)[labels]}, "class", prune="none")
    return model, [f"{name} ({label + 2} rows)" for label, name in enumerate(names)][::-1]


def _dates():
    rng, start = np.random.default_rng(0), datetime.datetime(2024, 1, 1)
    moments = [start + datetime.timedelta(seconds=s) for s in rng.uniform(0, 1e6, 60).tolist()]
    return {
        "day": [moment.date() for moment in moments],
        "moment": moments[::-1],
        "clock": [moment.time() for moment in moments],
        "class": rng.random(60) < 0.5,
    }


def as_numbers(cells):
    """An ordered column as ONNX and PMML take it."""
    if pa.types.is_temporal(cells.type):
        cells = (cells.cast("timestamp[us]") if pa.types.is_date(cells.type) else cells).cast("i8")
    return cells.cast("f8", safe=False)

"""Rules, segments and explanations, read as a person would, pick the rows that `apply` does."""

import csv
import functools
import io
import operator
import re

import numpy as np
import pytest

import partree

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

GROWN = {"prune": "none", "max_depth": 7}
WAYS = {
    "binary": GROWN,
    "deep": {"prune": "none"},
    "cart": GROWN | {"algorithm": "cart"},
    "cart in bins": GROWN | {"algorithm": "cart", "bins": 6},
    "c45": {"algorithm": "c45", "prune": "none"},
    "id3": {"algorithm": "id3", "bins": 3},
    "rules": {"rules": True, "prune": "none", "max_depth": 5},
}
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NAMES = ("x", "gappy", "day", "word")


def random_table(seed, step, rows=400):
    """With a step of 2 the cuts are odd numbers, on which the rows of step 1 then fall."""
    rng = np.random.default_rng([seed, step])
    x, gappy, days = rng.integers(-20 // step, 20 // step, size=(3, rows)) * step
    codes = rng.integers(20 // step + 4, size=rows)
    signal = np.sin(x / 3) + np.sin(gappy / 4) + np.sin(days / 5) + codes % 3
    return {
        "x": x.astype(float),
        "gappy": np.where(rng.random(rows) < 0.15, np.nan, gappy),
        "day": np.datetime64("2024-03-01") + days,
        "word": np.array([f"w{code}" if code else None for code in codes], object),
        "class": signal + rng.normal(size=rows) / 2 > 1,
    }


@functools.cache
def trained(way, seed):
    return partree.train(random_table(seed, step=2), "class", **WAYS[way])


def column_of(term):
    return next(word for word in term.strip("()").split() if word in NAMES)


def meets(term, table):
    name = column_of(term)
    cells = table[name]
    missing = np.equal(cells, None) if name == "word" else np.isnan(cells)
    value = np.datetime64 if name == "day" else float
    met = np.zeros(len(cells), bool)
    for test in term.strip("()").split(" or "):
        if test in ("missing", f"{name} is missing"):
            met |= missing
        elif test == f"{name} is not missing":
            met |= ~missing
        elif listed := re.fullmatch(r"word (?:= (\w+)|in \{(.*)\})", test):
            met |= [cell in (listed[1] or listed[2]).split(", ") for cell in cells]
        else:
            parts = re.fullmatch(rf"(?:(.+) (<=?) )?{name} ([<>]=?) (.+)", test).groups()
            above = COMPARE[parts[1]](value(parts[0]), cells) if parts[0] else True
            met |= above & COMPARE[parts[2]](cells, value(parts[3]))
    return met


def picked_by(premise, table):
    terms = premise.split(" AND ")
    assert len(set(map(column_of, terms))) == len(terms)
    return np.all([meets(term, table) for term in terms], axis=0)


def premises_of(model):
    return {int(n): text for n, text in re.findall(r"(\d+)\. IF (.*) THEN", model.export("rules"))}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("way", [way for way in WAYS if way != "rules"])
def test_a_rule_picks_the_rows_that_meet_every_test_on_the_way_to_its_leaf(way, seed):
    model, new = trained(way, seed), random_table(seed, step=1)
    leaves, premises = model.apply(new), premises_of(model)
    met_every_test = np.array(["missing or new here" not in each for each in model.explain(new)])
    assert 0 < met_every_test.sum() < len(leaves)
    assert any(re.search(r"<=? \w+ <", premise) for premise in premises.values())
    for leaf, premise in premises.items():
        assert picked_by(premise, new).tolist() == ((leaves == leaf) & met_every_test).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_first_rule_that_a_row_meets_has_the_number_that_apply_gives(seed):
    model, new = trained("rules", seed), random_table(seed, step=1)
    first = np.full(len(new["x"]), model.rules)
    for number, premise in reversed(premises_of(model).items()):
        first[picked_by(premise, new)] = number
    assert first.tolist() == model.apply(new).tolist()


@pytest.mark.parametrize("way", WAYS)
def test_segments_have_the_same_numbers_and_rules(way):
    rows = csv.DictReader(io.StringIO(trained(way, 0).export("segments")))
    rules = {int(row["leaf"]): row["rule"] for row in rows if row["rule"] != "otherwise"}
    assert rules == premises_of(trained(way, 0))


@pytest.mark.parametrize("way", ["binary", "cart", "rules"])
def test_an_explanation_is_the_rule_with_the_rows_own_category_for_a_long_list(way):
    model, new = trained(way, 0), random_table(0, step=1)
    premises, explanations = premises_of(model), model.explain(new)
    assert any(", one of " in text for text in explanations)
    for leaf, word, text in zip(model.apply(new), new["word"], explanations, strict=True):
        if "missing or new here" in text or leaf not in premises:
            continue
        terms = premises[leaf].split(" AND ")
        for place, size in enumerate(term.count(",") + 1 for term in terms):
            if size > 6:
                missing = f"word is missing, which goes with {size} categories"
                terms[place] = f"word = {word}, one of {size}" if word else missing
        assert text == f"IF {' AND '.join(terms)}"


def test_the_branches_that_a_missing_value_took_are_merged_too():
    model = partree.train({"x": range(9), "class": list("aabbbbccc")}, "class", prune="none")
    assert model.explain({"x": [3, np.nan]}) == [
        "IF 1.5 < x <= 5.5",
        "IF (x is missing or new here, taken as 1.5 < x <= 5.5)",
    ]


def test_a_long_list_that_a_new_category_joined_is_summed_up():
    model = partree.train({"w": list("abcdefghij"), "y": [0] * 8 + [1, 1]}, "y", prune="none")
    expected = "IF (w is missing or new here, taken as w is one of 8: a, b, c, …)"
    assert model.explain({"w": ["new"]}) == [expected]

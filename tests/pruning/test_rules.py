import re

import numpy as np
import pandas as pd
import pytest

import partree
from partree.pruning.pessimistic import estimated_errors
from tests.tables import large_mixed

LINE = re.compile(
    r"\d+\. (?:IF (.*) THEN|OTHERWISE) (\w+) \(coverage ([\d,]+) rows?, confidence (.*)%"
)


def one_sided(tests):
    """A rule's conditions, with each range as its two ends."""
    for condition in tests.split(" AND ") if tests else ():
        if ends := re.fullmatch(r"\(?(\S+) <(=?) (\w+)( <=? [^ )]+)( or missing)?\)?", condition):
            low, equal, name, high, or_missing = ends.groups("")
            yield from (f"{name} >{equal} {low}{or_missing}", f"{name}{high}{or_missing}")
        else:
            yield condition


def meets(frame, condition):
    """A printed condition, read back."""
    name, operator, rest = condition.strip("()").split(" ", 2)
    cells, (value, or_missing, _) = frame[name], rest.partition(" or missing")
    if operator == "is":
        return cells.isna() == (value == "missing")
    if operator in ("=", "in"):
        met = cells.isin(value.strip("{}").split(", "))
    else:
        met = frame.astype({name: float}).eval(f"{name} {operator} {value}")
    return met | cells.isna() & bool(or_missing)


@pytest.mark.parametrize(
    "algorithm", ["auto", pytest.param("c45", marks=pytest.mark.thorough), "cart"]
)
def test_the_printed_rules_are_the_model_and_can_spare_no_condition(algorithm, tmp_path):
    frame, new = (pd.DataFrame(large_mixed(1200, seed=seed)) for seed in (0, 1))
    partree.train(frame, "class", algorithm=algorithm, rules=True).save(tmp_path / "rules.json")
    model, expected = partree.load(tmp_path / "rules.json"), pd.Series("", new.index)

    def covered(rows, conditions):
        return np.all([np.ones(len(rows)), *(meets(rows, each) for each in conditions)], axis=0)

    def rate(conditions, label):
        wrong = (frame["class"] != label)[covered(frame, conditions)]
        return estimated_errors(len(wrong), wrong.sum(), 0.25) / len(wrong)

    rates = []
    for line in str(model).splitlines():
        tests, label, coverage, confidence = LINE.match(line).groups()
        conditions = list(one_sided(tests))
        expected[covered(new, conditions) & (expected == "")] = label
        if conditions:
            labels = frame["class"][covered(frame, conditions)]
            assert (f"{len(labels):,}", f"{100 * (labels == label).mean():.1f}") == (
                coverage,
                confidence,
            )
            rates.append(rate(conditions, label))
            for dropped in conditions:
                assert rate([each for each in conditions if each != dropped], label) > rates[-1]
    assert rates == sorted(rates)
    assert len(rates) == model.rules > 3
    assert model.predict(new).tolist() == expected.tolist()
    assert (model.classes[model.predict_proba(new).argmax(axis=1)] == expected).all()


def test_a_needless_first_test_is_dropped():
    bits = np.random.default_rng(0).integers(2, size=(4, 800)).astype(bool)
    table = dict(zip("abcd", bits, strict=True)) | {"class": bits[0] & bits[1] | bits[2] & bits[3]}
    text = str(partree.train(table, "class", prune="none", rules=True))
    for first, second in ("ab", "cd"):
        assert re.search(
            rf"IF [{first}{second}] = true AND [{first}{second}] = true THEN true", text
        )


def test_too_many_conditions_are_refused():
    table = {"x": np.arange(700.0), "class": np.arange(700) % 2}
    with pytest.raises(partree.InputError, match="at most 200,000"):
        partree.train(table, "class", prune="none", rules=True)

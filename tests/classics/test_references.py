"""Beside the output of Weka's J48 and R's rpart, in the folder that PARTREE_REFERENCE names."""

import csv
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import partree

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
RPARTS_SHORTCUT = {"diabetes", "credit-g"}  # docs/learners.md explains


@pytest.fixture
def reference():
    if not os.environ.get("PARTREE_REFERENCE"):
        pytest.skip("PARTREE_REFERENCE does not name the folder of reference results")
    return Path(os.environ["PARTREE_REFERENCE"])


def test_c45_has_j48s_sizes_and_errors(public_data, reference):
    found, expected = {}, {}
    for row in csv.DictReader((reference / "j48" / "summary.csv").read_text().splitlines()):
        path, target = public_data / row["data"], "Play" if "tennis" in row["data"] else "class"
        for prune, kind in (("pessimistic", "pruned"), ("none", "unpruned")):
            model = partree.train(path, target, algorithm="c45", prune=prune)
            found[path.stem, kind] = [model.nodes, model.leaves, model.evaluate(path)["errors"]]
            keys = ("nodes", "leaves", "training_errors")
            expected[path.stem, kind] = [int(row[f"{kind}_{key}"]) for key in keys]
    assert len(found) == 26
    assert found == expected


@pytest.mark.parametrize("name", ["labor", "vote", "hypothyroid"])
def test_c45_has_j48s_cuts_and_fractions(public_data, reference, name):
    def numbers(text):
        return [float(each) for each in re.findall(r"(?<=[ (/])\d[\d.]*", text) if float(each)]

    ours = str(partree.train(public_data / "uci" / f"{name}.csv", "class", algorithm="c45"))
    theirs = (reference / "j48" / f"{name}.txt").read_text()
    assert numbers(re.sub(r"(?<=\d),", "", ours)) == numbers(theirs)


@pytest.mark.parametrize(
    "name", ["diabetes", "segment", "vehicle", "vote", "credit-g", "hypothyroid", "adult-train"]
)
def test_cart_has_rparts_tree_and_table(public_data, reference, name):
    (path,) = public_data.glob(f"*/{name}.csv")
    model = partree.train(path, "class", algorithm="cart")
    ours, theirs = str(model), (reference / "rpart" / f"{name}.txt").read_text()
    leaves = re.findall(r": (\S+).* \(([\d,]+) rows?(?:, ([\d,]+) wrong)?", ours)
    assert Counter(
        (int(n.replace(",", "")), int(e.replace(",", "") or 0)) for _, n, e in leaves
    ) == Counter(
        (int(n), int(e)) for n, e in re.findall(r" (\d+) +(\d+) [^\d ][^(]*\([\d. ]+\) \*", theirs)
    )
    cuts = (sorted(map(float, re.findall(r"<=? (-?[\d.]+)", text))) for text in (ours, theirs))
    np.testing.assert_allclose(*cuts, rtol=1e-6)
    if name not in RPARTS_SHORTCUT:
        table = np.loadtxt(reference / "rpart" / f"{name}-cp.csv", delimiter=",", skiprows=1)
        steps = np.array([list(step.values()) for step in model.report["complexity_table"]])
        columns = 3 if name == "vehicle" else 5
        np.testing.assert_allclose(steps[:, :columns], table[:, :columns])

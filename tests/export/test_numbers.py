"""What the text and the pictures say of a regression, and of weights."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import partree
from tests.export.cases import case

SVG = "{http://www.w3.org/2000/svg}"
ROWS = {"x": [1, 2, 3, 4], "y": [1, 3, 10, 20], "w": [3, 1, 1, 1]}
STUMP = {"max_depth": 1, "min_samples_leaf": 2, "prune": "none"}


def test_a_node_has_its_weighted_mean_its_rows_and_its_spread():
    model = partree.train(ROWS, "y", task="regression", weight="w", **STUMP)
    assert model.export("text").splitlines() == [
        "Weights apply (w): predictions are weighted, rows are not.",
        f"all rows: 6 (4 rows) [sd {np.std([1, 1, 1, 3, 10, 20]):.4g}]",
        f"|   x <= 2.5: 1.5 (2 rows) [sd {np.std([1, 1, 1, 3]):.4g}]",
        "|   x > 2.5: 15 (2 rows) [sd 5]",
    ]
    assert model.export("rules").splitlines()[-1] == "2. IF x > 2.5 THEN 15 (coverage 2 rows, sd 5)"
    assert model.explain({"x": [9]}) == ["IF x > 2.5"]


def test_a_rate_has_its_events_and_its_exposure():
    assert partree.train(ROWS, "y", exposure="w", **STUMP).export("text").splitlines() == [
        "Predictions are y for each unit of w.",
        "all rows: 5.667 (4 rows) [34 events in exposure 6]",
        "|   x <= 2.5: 1 (2 rows) [4 events in exposure 4]",
        "|   x > 2.5: 15 (2 rows) [30 events in exposure 2]",
    ]


def test_weighted_classes_have_weighted_shares_and_plain_rows():
    model = partree.train(ROWS | {"y": list("abbb")}, "y", weight="w", **STUMP)
    assert "|   x <= 2.5: a (2 rows) [a 75.0%, b 25.0%]" in model.export("text").splitlines()


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1e-3), (-1e15, 1), (0, 1e-30), (0, 1e30)])
def test_means_have_the_digits_that_tell_them_apart(offset, scale):
    table = {"x": ROWS["x"], "y": offset + scale * np.array(ROWS["y"], float)}
    lines = partree.train(table, "y", task="regression", **STUMP).export("text").splitlines()
    shown = [float(re.search(r": (\S+) \(", line)[1].replace(",", "")) for line in lines]
    np.testing.assert_allclose((np.array(shown) - offset) / scale, [8.5, 2, 15], rtol=0.01)


def test_a_bar_runs_from_the_least_mean_to_the_greatest():
    model = partree.train(ROWS, "y", task="regression", ignore="w", **STUMP)
    picture = ElementTree.fromstring(model.export("svg"))
    assert "from 2 (empty) to 15 (full)" in picture.findall(f"{SVG}text")[-1].text
    lengths = []
    for box in picture.findall(f"{SVG}g"):
        frame, bar, *_ = (float(each.get("width")) for each in box.iter(f"{SVG}rect"))
        lengths.append(bar / frame)
    assert lengths == pytest.approx([0.5, 0, 1], abs=0.01)


def test_the_page_has_each_nodes_rate_and_the_note_on_exposure(show):
    model = case("poisson")[0]
    page = show(model)
    for _ in range(model.depth):
        page.click("#deeper")
    note, *lines = model.export("text").splitlines()
    shown = page.inner_text("body")
    assert note in shown
    outcomes = [re.search(r": (\S+ \(\S+ rows\))", line)[1] for line in lines]
    assert [each for each in outcomes if each not in shown] == []

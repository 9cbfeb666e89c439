"""Under `positive`, every view gives a leaf the rate that `predict_proba` does, and its lift."""

import csv
import functools
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import partree

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

POSITIVES = [15, 30, 50, 70, 100, 130, 160, 200]  # in groups of 1,000 rows
GROUPS = np.repeat(np.arange(8), 1000)
TABLE = {
    "x": GROUPS / 7,
    "claim": np.where(np.tile(np.arange(1000), 8) < np.take(POSITIVES, GROUPS), "yes", "no"),
}
WAYS = {
    "plain": {"max_leaves": 8},
    "class weights": {"max_leaves": 8, "class_weight": {"yes": 3}},
}
FIGURES = r"rate ([\d.]+%), lift ([\d.]+)"
every_way = pytest.mark.parametrize("way", WAYS)


@functools.cache
def trained(way):
    return partree.train(TABLE, "claim", positive="yes", **WAYS[way])


def rates_and_lifts(way):
    """By the number that `apply` gives."""
    model, weight = trained(way), WAYS[way].get("class_weight", {}).get("yes", 1)
    base = weight * sum(POSITIVES) / (8000 + (weight - 1) * sum(POSITIVES))
    rates = model.predict_proba(TABLE)[:, 1]
    return {int(n): (rate, rate / base) for n, rate in zip(model.apply(TABLE), rates, strict=True)}


def expected(way):
    return {n: (f"{rate:.1%}", f"{lift:.2f}") for n, (rate, lift) in rates_and_lifts(way).items()}


def leaves_in(text):
    return {int(n): (rate, lift) for rate, lift, n in re.findall(rf"{FIGURES} \(leaf (\d+)", text)}


def lightness(colour):
    return np.dot(list(bytes.fromhex(colour[1:])), [0.3, 0.59, 0.11])


@every_way
@pytest.mark.parametrize("view", ["text", "dot", "svg", "html", "brief", "notebook"])
def test_a_view_of_the_tree(way, view):
    model = trained(way)
    text = {"brief": model.__str__, "notebook": model._repr_svg_}.get(
        view, lambda: model.export(view)
    )()
    assert leaves_in(text) == expected(way)
    assert "Rates are of claim = yes" in text


@every_way
def test_rules_segments_and_explanations(way):
    model = trained(way)
    rules = re.findall(rf"(\d+)\. IF .* THEN {FIGURES}", model.export("rules"))
    assert {int(n): (rate, lift) for n, rate, lift in rules} == expected(way)
    segments = {
        int(row["leaf"]): row for row in csv.DictReader(io.StringIO(model.export("segments")))
    }
    for leaf, (rate, lift) in rates_and_lifts(way).items():
        assert list(segments[leaf]) == ["leaf", "rule", "rows", "prediction", "rate", "lift"]
        assert float(segments[leaf]["rate"]) == rate
        assert float(segments[leaf]["lift"]) == pytest.approx(lift)
    explained = [re.match(FIGURES, text).groups() for text in model.explain(TABLE)]
    assert explained == list(map(expected(way).get, model.apply(TABLE)))


def test_a_row_that_c45_spreads_is_explained_with_its_mixed_rate():
    table = {"x": [1] * 6 + [2] * 4, "y": [0] * 6 + [1] * 4}
    model = partree.train(table, "y", algorithm="c45", positive=1, prune="none")
    assert model.explain({"x": [np.nan]})[0].startswith("rate 40.0%, lift 1.00: IF (x is missing")


def test_a_rare_rate_keeps_two_digits_and_a_lone_leaf_has_one_colour():
    model = partree.train({"x": [0] * 8000, "y": [0] * 7997 + [1] * 3}, "y", positive=1)
    assert re.search(r"rate 0\.03[78]%, lift 1\.00", str(model))
    assert model.export("dot").count("bgcolor") == 1


def test_rates_from_one_and_a_half_to_twenty_percent_get_ever_darker_colours():
    source = trained("plain").export("dot")
    colours = dict(re.findall(r'rate ([\d.]+%).*\(leaf.*fillcolor="(#\w+)"', source))
    in_order = [colours[f"{positives / 1000:.1%}"] for positives in POSITIVES]
    assert np.diff(list(map(lightness, in_order))).max() < -15
    legend = re.findall(r'bgcolor="(#\w+)".*?>([\d.]+%)<', source)
    assert (legend[0], legend[-1]) == ((in_order[0], "1.5%"), (in_order[-1], "20.0%"))


def test_the_slide_has_a_table_of_the_leaves_and_short_cuts():
    picture = ElementTree.fromstring(trained("plain").export("svg"))
    cells = [each.text for each in picture if each.get("text-anchor")]
    heading, *rows = np.reshape(cells, (-1, 4)).tolist()
    assert heading == ["Rate", "Lift", "Rows", "Leaf"]
    assert {int(leaf): (rate, lift) for rate, lift, _, leaf in rows} == expected("plain")
    conditions = [each.text for each in picture.iterfind("{*}g/*[@font-weight]")]
    assert "x <= 0.3571…" in conditions


def test_the_slides_text_stays_in_its_boxes_and_in_the_picture(browser):
    page = browser.new_page()
    page.set_content(trained("class weights").export("svg"))
    overhangs = page.eval_on_selector_all(
        "text",
        """texts => texts.map(text => text.getBoundingClientRect().right
            - text.parentNode.querySelector("rect").getBoundingClientRect().right)""",
    )
    assert max(overhangs) < 0


def test_the_pages_list_starts_with_the_highest_rate(show):
    rows = show(trained("plain")).locator("#leaves tbody tr").all_inner_texts()
    cells = [row.split("\t") for row in rows]
    assert {int(leaf): (rate, lift) for leaf, rate, lift, *_ in cells} == expected("plain")
    assert [row[1] for row in cells] == [f"{each / 1000:.1%}" for each in POSITIVES[::-1]]

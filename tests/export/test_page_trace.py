"""The page's form sends a record where `Model.apply` does, and its marks say where that is."""

import numpy as np
import pytest

import partree
from partree.export.conditions import quoted
from tests.export.cases import CASES, case, mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

QUICK = ["binary", "id3", "cart", "cart in bins", "dates", "one leaf"]
TRACE = """records => records.map(record => {
    for (const label of document.querySelectorAll("#fields label")) {
        label.control.value = record[label.firstChild.data];
    }
    document.getElementById("trace").click();
    return document.querySelector("#traced p").textContent;
})"""


def traced(page, records):
    """The first line of each record's answer."""
    typed = [
        {quoted(name): "" if cell is None else str(cell) for name, cell in record.items()}
        for record in records
    ]
    return page.evaluate(TRACE, typed)


def ends_of(page, records):
    return [int(answer.split()[1].rstrip(":")) for answer in traced(page, records)]


@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK else pytest.param(name, marks=pytest.mark.thorough)
        for name in CASES
        if name != "rules"
    ],
)
def test_a_record_ends_where_apply_says(show, name):
    model, new, _ = case(name)
    # A field has one line, so it cannot hold a category with a line break.
    pairs = zip(new.to_pylist(), model.apply(new).tolist(), strict=True)
    typeable = [pair for pair in pairs if "two\nlines" not in pair[0].values()][:80]
    records, ends = zip(*typeable, strict=True)
    assert ends_of(show(model), records) == list(ends)


def test_a_record_that_c45_spreads_is_not_given_one_leafs_shares(show):
    model = partree.train(mixed(0, list("abcde")), "class", algorithm="c45")
    page, new = show(model), mixed(1, list("abcdef"))[:40]
    assert ends_of(page, new.to_pylist()) == model.apply(new).tolist()
    mixes = ["mixes" in answer for answer in traced(page, new.to_pylist())]
    assert mixes == ["every branch" in text for text in model.explain(new)]
    assert any(mixes)


@pytest.mark.parametrize(
    ("trained_on", "typed"),
    [
        (["Ayr", "bath", "BATH", "7", "z", "z"], [" ayr", "Bath", "BATH", "7.0", "new"]),
        ([True, False, False], ["1", "TRUE", "0"]),
        ([-1.0, 1.0, np.nan, 2.0, np.inf], ["NA", " 1e0", "inf", "-INF", "+2.", ".5"]),
        (
            np.array(["2024-01-01T10", "2024-01-01T12", "2024-01-02"], "datetime64[us]"),
            [
                "2024-01-01T12:00:00+01:00",
                "2024-01-01T11:00:00.000001Z",
                "2024-01-01T14:00:00-05:00",
            ],
        ),
    ],
)
def test_a_field_is_read_as_predict_reads_it(show, trained_on, typed):
    model = partree.train({"x": trained_on, "y": range(len(trained_on))}, "y", prune="none")
    assert ends_of(show(model), [{"x": x} for x in typed]) == model.apply({"x": typed}).tolist()


def test_the_models_marks_are_missing(browser):
    model = partree.train({"x": [1, 2, -999], "y": list("abc")}, "y", prune="none", na="-999")
    page = browser.new_page()
    page.set_content(model.export("html"))
    assert ends_of(page, [{"x": "-9.99e2"}]) == model.apply({"x": [np.nan]}).tolist()


def test_an_unreadable_field_is_named(show):
    record = {"day": "2024-02-30", "moment": "2024-01-05", "clock": "25:00"}
    page = show(case("dates")[0])
    assert traced(page, [record])[0].startswith("day needs a date such as")
    assert page.locator("[aria-invalid=true]").count() == 2


def test_a_page_cut_at_a_depth_says_that_the_tree_goes_on(show):
    model, new, _ = case("unpruned")
    assert traced(show(model, depth=1), new[:1].to_pylist())[0].endswith("nodes below")


@pytest.mark.parametrize(
    ("algorithm", "marked"),
    [
        ("auto", {"x > 0.5": "also missing", "word = q": "also missing or unlisted"}),
        (
            "id3",
            {"all rows": "missing x stops here", "x > 0": "missing or unlisted word stops here"},
        ),
    ],
)
def test_each_test_marks_where_an_unlisted_value_goes(show, algorithm, marked):
    table = {"x": [0] * 4 + [1] * 5, "word": list("ppqqppqqq"), "y": list("aaaabbccc")}
    page = show(partree.train(table, "y", algorithm=algorithm, prune="none"))
    conditions = page.locator(".line:has(.unlisted) .condition").all_inner_texts()
    assert dict(zip(conditions, page.locator(".unlisted").all_inner_texts(), strict=True)) == marked

"""The tree page, as a reader uses it in a browser."""

import csv
import io
import re
import zlib

import numpy as np
import pytest

import partree
from tests.export.cases import case, many_classes
from tests.export.test_text import chain
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def opened(page, model):
    page.evaluate(
        f"for (let i = 0; i < {model.depth}; i++) document.getElementById('deeper').click()"
    )
    return page


def lines_of(model):
    text = model.export("text")
    return text[text.index("all rows") :].splitlines()


def copied(page):
    page.evaluate("getSelection().selectAllChildren(document.getElementById('tree'))")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.keyboard.press("Control+c")
    page.press("textarea", "Control+v")
    return page.input_value("textarea").strip("\n")


def segments_of(model):
    return {int(row["leaf"]): row for row in csv.DictReader(io.StringIO(model.export("segments")))}


def towns():
    """The column `age` is also a part of some categories."""
    rng = np.random.default_rng(0)
    age, town = rng.integers(80, size=1500), rng.integers(4, size=1500)
    names = np.array(["village", "city", "passage", "port"])
    table = {"age": age, "town": names[town], "class": (age // 10 + town) % 2}
    return partree.train(table, "class", prune="none")


@pytest.mark.parametrize("name", ["binary", "deep"])
def test_copied_lines_are_those_of_show(show, name):
    model = chain(40)[0] if name == "deep" else case(name)[0]
    assert copied(opened(show(model), model)).splitlines() == lines_of(model)


def test_a_print_has_a_bar_for_every_line_and_leaf_and_no_buttons(show):
    page = show(chain(2)[0])
    pdf = page.pdf()  # with backgrounds off, as a browser prints by default
    streams = re.findall(rb"FlateDecode[^>]*>>\s*stream\n(.*?)\nendstream", pdf, re.DOTALL)
    drawing = b"".join(map(zlib.decompress, streams))
    blue = page.locator('[style*="rgb(0, 114, 178)"]').count()
    assert drawing.count(b"0 .4471 .698 rg") == blue > 5
    page.emulate_media(media="print")
    assert page.locator("#tools").is_hidden()


@pytest.mark.parametrize("medium", ["screen", "print"])
def test_nothing_is_beyond_the_edge_of_a_narrow_page(show, medium):
    model = case("unpruned")[0]
    page = opened(show(model), model)
    page.set_viewport_size({"width": 600, "height": 800})
    page.emulate_media(media=medium)
    assert page.evaluate("document.documentElement.scrollWidth") <= 600
    rights = page.eval_on_selector_all(
        ".outcome, .after, td", "all => all.map(each => each.getBoundingClientRect().right)"
    )
    assert 0 < min(rights) <= max(rights) <= 600


def test_the_keyboard_reaches_opens_and_selects(show):
    page = show(chain(2)[0])
    page.focus("#any-text")

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.inner_text(".line:focus .condition"), page.locator(".line").count()

    assert after("Tab") == ("all rows", 5)
    assert after("End") == ("x > 1.5", 5)
    assert page.inner_text("#rule") == "x > 1.5"
    assert after("ArrowUp") == ("x <= 1.5", 5)
    assert page.inner_text("#rule") == "0.5 < x <= 1.5"
    assert after("ArrowLeft", "ArrowLeft") == ("x > 0.5", 3)
    assert "50.0%" in page.inner_text("#selection")
    assert after("ArrowRight", "ArrowRight") == ("x <= 1.5", 5)
    assert after("Home", "Enter") == ("all rows", 1)
    assert after("Space", "ArrowDown") == ("x <= 0.5", 3)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.url.endswith("#node-1")


def test_closing_a_level_leaves_a_line_for_tab_to_reach(show):
    page = show(chain(2)[0], "#node-4")
    page.click("#shallower")
    assert page.inner_text(".line[tabindex='0'] .condition") == "x > 0.5"


def test_the_legend_lists_23_classes_and_the_largest_have_their_own_colours(show):
    model, sizes = many_classes()
    page = show(model)
    heading, *keys = page.locator("#legend > span").all_inner_texts()
    assert (heading, keys) == ("Classes (the 16 smallest share grey):", sizes)
    colours = page.eval_on_selector_all(".key", "keys => keys.map(key => key.style.background)")
    assert (len(set(colours[:8])), len(set(colours[7:]))) == (8, 1)
    bars = page.eval_on_selector_all("#leaves .bar > *", "all => all.map(b => b.style.background)")
    assert bars == colours  # each class is a leaf, and the largest is first


def test_a_link_opens_a_leaf_with_its_whole_rule(show):
    model = case("unpruned")[0]
    segments = segments_of(model)
    page = show(model, f"#node-{max(segments)}")
    assert page.inner_text("#selection b") == f"Leaf {max(segments)}"
    assert page.get_attribute("#link", "href") == f"#node-{max(segments)}"
    assert page.locator(".line:focus").is_visible()
    opened(page, model)
    selected = page.eval_on_selector_all(
        ".line:not([aria-expanded])",
        """lines => lines.map(line => (line.click(),
            ["#selection b", "#rule"].map(each => document.querySelector(each).textContent)))""",
    )
    assert dict(selected) == {f"Leaf {leaf}": row["rule"] for leaf, row in segments.items()}


def test_the_leaves_sort_by_number_and_not_by_text(show):
    model = case("regression")[0]
    page, segments = show(model), segments_of(model)
    by_mean = sorted(segments, key=lambda leaf: float(segments[leaf]["prediction"]))
    for order in (by_mean[::-1], by_mean):
        page.get_by_role("button", name="Prediction").press("Enter")
        assert list(map(int, page.locator("#leaves a").all_inner_texts())) == order[:25]
    page.get_by_text("Show more").click()
    assert list(map(int, page.locator("#leaves a").all_inner_texts())) == by_mean
    page.locator("#leaves a").first.click()
    assert page.inner_text("#selection b") == f"Leaf {by_mean[0]}"


def test_search_tells_tests_from_text_goes_back_and_stays_in_view(show):
    model = towns()
    page, lines = show(model), [line.lstrip("| ").partition(":")[0] for line in lines_of(model)]
    page.set_viewport_size({"width": 800, "height": 400})
    tests = [line for line in lines if line.startswith("age")]
    page.fill("#search", "age")
    page.press("#search", "Shift+Enter")
    assert page.inner_text("#status") == f"{len(tests)} of {len(tests)} tests of age"
    page.click("#previous")
    assert page.inner_text(".found") == tests[-2]
    tools, found, panel = (
        page.locator(s).bounding_box() for s in ("#tools", ".found", "#selection")
    )
    assert page.evaluate("scrollY") > 0
    assert (
        0 <= tools["y"] < tools["y"] + tools["height"] <= found["y"] < panel["y"] - found["height"]
    )
    page.check("#any-text")
    page.click("#next")
    assert f"of {sum('age' in line for line in lines)} lines" in page.inner_text("#status")


def test_a_large_page_draws_only_what_is_opened(show):
    model = partree.train(large_mixed(22_000), "class", prune="none")
    page = show(model)
    assert model.nodes > 10_000
    assert page.locator("body *").count() < 1000
    page.fill("#search", wanted := lines_of(model)[5000].lstrip("| ").partition(":")[0])
    page.press("#search", "Enter")
    assert wanted in page.locator(".found:visible").text_content()
    assert page.locator(".condition").count() < 200


def test_a_deep_match_is_shown_with_its_depth(show):
    page = show(chain(320)[0])
    page.fill("#search", "x > 319.5")
    page.press("#search", "Enter")
    assert page.inner_text("[aria-selected]").startswith("[depth 320]")
    assert page.inner_text("#rule") == "x > 319.5"


def test_users_text_is_never_markup_or_a_placeholder(show):
    name = "</script><img src=x onerror=alert(1)><!--"
    page = show(partree.train({name: [name, "b"], "y": [name, "{{page.css}}"]}, "y", prune="none"))
    page.click("#trace")
    assert page.locator("img").count() == 0
    assert page.inner_text("#fields") == name
    assert "{{page.css}}" in page.inner_text("#legend")

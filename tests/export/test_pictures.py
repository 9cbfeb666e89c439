import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import partree
from tests.export.cases import case
from tests.tables import large_mixed, many_open_nodes

SVG = "{http://www.w3.org/2000/svg}"


def conditions_of(model):
    text = model.export("text")
    lines = re.sub(r"\[depth [\d,]+\]", "", text[text.index("all rows") :]).splitlines()
    return [line.lstrip("| ").rpartition(" (")[0].rpartition(": ")[0] for line in lines]


@pytest.mark.parametrize("name", ["binary", "id3", "one leaf", "deep", "poisson", "one mean"])
def test_svg_has_every_condition_as_text_and_no_boxes_overlap(name):
    model = case(name)[0]
    boxes = ElementTree.fromstring(model.export("svg")).findall(f"{SVG}g")
    found = [box.find(".//*[@font-weight]").text[:39] for box in boxes]
    assert found == [each[:39] for each in conditions_of(model)]
    assert len({box.get("transform") for box in boxes}) == len(boxes)


def test_a_notebook_gets_the_top_of_a_large_tree():
    assert 10 < case("unpruned")[0]._repr_svg_().count("<g ") <= 40


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("name", ["binary", "one leaf", "poisson"])
def test_graphviz_draws_every_condition_as_text(name):
    model = case(name)[0]
    drawn = subprocess.check_output(["dot", "-Tsvg"], input=model.export("dot").encode())
    nodes = ElementTree.fromstring(drawn).iterfind(f".//{SVG}g[@class='node']")
    found = [node.find(f"{SVG}text").text.replace("\xa0", " ")[:100] for node in nodes]
    assert sorted(found) == sorted(each[:100] for each in conditions_of(model))


def test_the_page_opens_to_every_condition_as_text(show):
    model = case("binary")[0]
    page = show(model)
    for _ in range(model.depth):
        page.click("#deeper")
    assert page.locator(".condition:visible").all_text_contents() == conditions_of(model)
    page.locator("summary").first.click()
    assert page.locator(".condition:visible").count() == 1


def test_a_page_of_ten_thousand_nodes_draws_only_what_is_opened(show):
    model = partree.train(large_mixed(22_000), "class", prune="none")
    page = show(model)
    assert model.nodes > 10_000
    assert page.locator(".condition").count() < 40
    page.fill("#search", wanted := conditions_of(model)[5000])
    page.press("#search", "Enter")
    assert wanted in page.locator(".found:visible").text_content()
    assert page.locator(".condition").count() < 200


def test_a_picture_too_large_to_draw_is_refused():
    model = partree.train(many_open_nodes(16), "class", prune="none")
    with pytest.raises(partree.InputError, match=r"131,071 nodes.*--depth"):
        model.export("svg")
    assert model.export("dot", depth=1).count("->") == 2

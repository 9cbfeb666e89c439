import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import partree
from tests.export.cases import case, many_classes
from tests.tables import many_open_nodes

SVG = "{http://www.w3.org/2000/svg}"


def conditions_of(model):
    text = model.export("text")
    lines = re.sub(r"\[depth [\d,]+\]", "", text[text.index("all rows") :]).splitlines()
    conditions = (line.lstrip("| ").rpartition(" (")[0].rpartition(": ")[0] for line in lines)
    return list(map(summed_up, conditions))


def summed_up(condition):
    name, _, rest = condition.partition(" in {")
    listed, _, or_missing = rest.rpartition("}")
    words = re.findall(r'("(?:\\.|[^"])*"|[^,]+)(?:, |$)', listed)
    if len(words) <= 6:
        return condition
    verb = "is missing or" if or_missing else "is"
    return f"{name} {verb} one of {len(words)}: {', '.join(words[:3])}, …"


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


def test_a_picture_too_large_to_draw_is_refused():
    model = partree.train(many_open_nodes(16), "class", prune="none")
    with pytest.raises(partree.InputError, match=r"131,071 nodes.*`depth`"):
        model.export("svg")
    assert model.export("dot", depth=1).count("->") == 2


def test_svg_lists_every_class_with_its_size_and_colours_the_largest():
    model, sizes = many_classes()
    picture = list(ElementTree.fromstring(model.export("svg")))
    heading = [each.text for each in picture].index("Classes (the 16 smallest share grey):")
    swatches, texts = picture[heading + 1 :: 2], picture[heading + 2 :: 2]
    assert [text.text for text in texts] == sizes
    colours = [swatch.get("fill") for swatch in swatches]
    assert len(set(colours[:8])) == 8
    assert set(colours[7:]) == {"#777777"}


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_lists_every_class_as_text_in_the_colour_of_its_leaves():
    model, sizes = many_classes()
    source = model.export("dot")
    drawn = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=source.encode()))
    assert [text.text for text in drawn.findall(f"{SVG}g/{SVG}text")][1:] == sizes
    keys = {name: colour for colour, name in re.findall(r'bgcolor="(#\w+)".*?>(c\d+) ', source)}
    leaves = re.findall(r'\\n(c\d+) \(.*fillcolor="(#\w{6})', source)
    assert dict(leaves) == keys

"""Every view of a model gives a leaf the shares that are predicted for its rows."""

import functools
import hashlib
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pyarrow.parquet
import pytest

import partree
from tests import oracle

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

CLASSES = ["a", "b", "c"]
WEIGHTS = {"a": 1, "b": 2.5, "c": 7}
WEIGHTS_NOTE = "Class weights apply (a = 1, b = 2.5, c = 7)"


def noisy(seed, rows=400):
    rng = np.random.default_rng(seed)
    x, z = rng.integers(40, size=(2, rows)).astype(float)
    signal = x / 20 + z / 40 + rng.normal(size=rows) / 2
    return {"x": x, "z": z, "class": np.array(CLASSES)[np.digitize(signal, [1.6, 2.4])]}


def close_call(place, rows_of_a):
    """A corner where b leads, with a side in which a has caught up with b's 30 rows."""
    sizes = [rows_of_a, 30, 60, 6]
    z = place + np.repeat([0.0, 0, 1, 2], sizes)
    return {"x": np.full(len(z), place), "z": z, "class": np.repeat(list("abbc"), sizes)}


PARTS = noisy(0), close_call(100.0, 30), close_call(-100.0, 31)
TABLE = {name: np.concatenate([part[name] for part in PARTS]) for name in PARTS[0]}
WAYS = {
    **{
        method: {"prune": method}
        for method in ("none", "mdl", "mdl-full", "mdl-partial", "public", "pessimistic")
    },
    "cost-complexity": {"cp": 0.003},
    "reduced-error": {"prune": "reduced-error", "validation": noisy(1)},
    "weighted": {"class_weight": WEIGHTS},
    "pruned again": {"prune": "mdl-partial"},
    "cart": {"algorithm": "cart", "prune": "mdl"},
}
every_way = pytest.mark.parametrize("way", WAYS)


@functools.cache
def trained(way):
    model = partree.train(TABLE, "class", **WAYS[way])
    return model.prune("mdl") if way == "pruned again" else model


@functools.cache
def expected(way):
    """Depth first: each node's number, whether it is a leaf, and its shares, from the file."""
    tree = oracle.stored(trained(way))["tree"]
    weights = np.array(tree["counts"]) * (list(WEIGHTS.values()) if way == "weighted" else 1)
    first_child = np.cumsum([1, *tree["n_branches"]])

    def walk(node, parent):
        own = weights[node]
        if node in tree["removed"] and own.argmax() != weights[parent].argmax():
            own = weights[parent]
        yield node, not tree["n_branches"][node], own / own.sum()
        for child in range(first_child[node], first_child[node + 1]):
            yield from walk(child, node)

    return list(walk(0, 0))


def in_words(shares):
    ranked = sorted(zip(CLASSES, shares, strict=True), key=lambda pair: -pair[1])
    return ", ".join(f"{name} {share:.1%}" for name, share in ranked if share)


def all_in_words(way):
    return [in_words(shares) for _, _, shares in expected(way)]


def shares_shown(model, **options):
    """A node of one class has no list of shares."""
    line = re.compile(r": (\w) \([^)]*\)(?: \[(.*)\])?")
    return [
        shares or f"{label} 100.0%"
        for label, shares in line.findall(model.export("text", **options))
    ]


@pytest.mark.parametrize("way", ["mdl", "mdl-partial"])
def test_the_table_gives_removed_sides_of_both_kinds(way):
    removed = len(oracle.stored(trained(way))["tree"]["removed"])
    assert 0 < trained(way).export("text").count("predicts as its parent") < removed


@every_way
def test_predict_proba(way):
    model, by_node = trained(way), {node: shares for node, _, shares in expected(way)}
    shares = model.predict_proba(TABLE)
    np.testing.assert_allclose(shares, [by_node[node] for node in model.apply(TABLE)], rtol=1e-12)
    assert model.predict(TABLE).tolist() == [CLASSES[label] for label in shares.argmax(axis=1)]


@every_way
def test_show(way):
    assert shares_shown(trained(way)) == all_in_words(way)


def test_show_to_a_depth_gives_the_same_shares():
    whole = trained("weighted").export("text").splitlines()[1:]
    depths = [line.count("|") for line in whole]
    top = [each for each, depth in zip(all_in_words("weighted"), depths, strict=True) if depth < 3]
    assert shares_shown(trained("weighted"), depth=2) == top


@every_way
def test_rules(way):
    found = re.findall(
        r"THEN (\w) \(coverage .* confidence ([\d.]+%)", trained(way).export("rules")
    )
    leaves = [shares for _, is_leaf, shares in expected(way) if is_leaf]
    assert found == [(CLASSES[shares.argmax()], f"{shares.max():.1%}") for shares in leaves]


@every_way
def test_dot(way):
    assert re.findall(r'\\n([^\\]*)", fill', trained(way).export("dot")) == all_in_words(way)


def test_svg():
    titles = ElementTree.fromstring(trained("mdl").export("svg")).findall(".//{*}title")
    assert [title.text.splitlines()[1] for title in titles] == all_in_words("mdl")


def shares_on_page(page, depth):
    page.evaluate(f"for (let i = 0; i < {depth}; i++) document.getElementById('deeper').click()")
    return page.eval_on_selector_all("#tree [title]", "lines => lines.map(line => line.title)")


@pytest.mark.parametrize(
    "way", [way if way == "mdl" else pytest.param(way, marks=pytest.mark.thorough) for way in WAYS]
)
def test_the_page(show, way):
    assert shares_on_page(show(trained(way)), trained(way).depth) == all_in_words(way)


@pytest.mark.parametrize(
    ("rare", "rows", "words"), [(1, 16, "a 93.8%, b 6.2%"), (11, 202, "a 94.6%, b 5.4%")]
)
def test_the_page_rounds_as_show_does(show, rare, rows, words):
    """6.25% is an exact half, and 5.446% becomes one if it is first rounded to 5.45%."""
    table = {"x": np.arange(rows), "class": ["b"] * rare + ["a"] * (rows - rare)}
    model = partree.train(table, "class", max_depth=0)
    assert shares_on_page(show(model), 0) == shares_shown(model) == [words]


@every_way
def test_onnx(way):
    model = trained(way)
    session = onnxruntime.InferenceSession(model.export("onnx"), providers=["CPUExecutionProvider"])
    feeds = {each.name: TABLE[each.name] for each in session.get_inputs()}
    (shares,) = session.run(["probabilities"], feeds)
    np.testing.assert_array_equal(shares, model.predict_proba(TABLE))


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
@every_way
def test_pmml(way):
    import pypmml

    model = trained(way)
    scorer = pypmml.Model.fromString(model.export("pmml"))
    one_row_a_leaf = np.unique(model.apply(TABLE), return_index=True)[1]
    found = []
    for row in one_row_a_leaf:
        scores = scorer.predict([TABLE[name][row].item() for name in scorer.inputNames])
        named = dict(zip(scorer.outputNames, scores, strict=True))
        found.append([named[f"probability_{name}"] for name in CLASSES])
    np.testing.assert_allclose(found, model.predict_proba(TABLE)[one_row_a_leaf], rtol=1e-12)


@pytest.mark.parametrize("name", ["text", "rules", "dot", "svg"])
def test_a_view_says_when_weights_apply(name):
    assert WEIGHTS_NOTE in trained("weighted").export(name)
    assert "weights" not in trained("mdl").export(name)


def test_the_weights_of_many_classes_are_given_as_a_range():
    model = partree.train(
        {"x": range(9), "class": list("abcdefghi")}, "class", class_weight=WEIGHTS
    )
    assert str(model).startswith("Class weights apply (from 1 to 7)")


def test_the_page_and_the_brief_text_say_when_weights_apply(show):
    assert str(trained("weighted")).startswith(WEIGHTS_NOTE)
    assert WEIGHTS_NOTE in show(trained("weighted")).inner_text("body")


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_rule_sets_confidence_is_the_share_that_it_predicts(weights):
    model = partree.train(TABLE, "class", rules=True, class_weight=weights)
    printed = re.findall(r"confidence ([\d.]+%)", model.export("rules"))
    predicted = [f"{share:.1%}" for share in model.predict_proba(TABLE).max(axis=1)]
    assert [printed[rule] for rule in model.apply(TABLE)] == predicted


def test_a_rule_set_gives_no_importance_to_a_column_that_no_rule_tests():
    """z only parts two single rows, which are too few for a rule."""
    table = {"x": [0] * 20 + [1, 1], "z": [0, 1] * 11, "class": ["a"] * 20 + ["b", "c"]}
    assert partree.train(table, "class", prune="none").importances["z"] > 0
    rules = partree.train(table, "class", prune="none", rules=True)
    assert " z " not in rules.export("rules")
    assert rules.importances == {"x": 1, "z": 0}


def test_a_c45_branch_with_no_rows_shows_the_shares_that_it_predicts():
    table = {
        "size": ["small"] * 10 + ["large"] * 12,
        "word": list("ppppppqqqq") + list("ppppqqqqrrrr"),
        "class": list("aaaaaabbbb") + ["c"] * 12,
    }
    model = partree.train(table, "class", algorithm="c45")
    assert model.predict_proba({"size": ["small"], "word": ["r"]}).tolist() == [[0.6, 0.4, 0]]
    assert "word = r: a (0 rows, predicts as its parent) [a 60.0%, b 40.0%]" in model.export("text")
    assert "(coverage 0 rows, confidence 60.0%, predicts as its parent)" in model.export("rules")


def test_an_id3_row_with_no_branch_gets_the_shares_shown_where_it_stays():
    model = partree.train({"word": list("pppq"), "class": list("aaab")}, "class", algorithm="id3")
    assert model.predict_proba({"word": ["new"]}).tolist() == [[0.75, 0.25]]
    assert shares_shown(model)[0] == "a 75.0%, b 25.0%"


@pytest.mark.thorough
def test_census_income_is_calibrated_and_has_the_releases_hash_and_labels(public_data):
    """The hash and the labels' digest were recorded by running commit b847a0c."""
    path = public_data / "census-income" / "train.parquet"
    model = partree.train(path, "class")
    assert model.hash == "25cca88c5d255c2c250500207e42420e8c6fdd15b5149f6af17315f04825fea9"
    labels = hashlib.sha256("\n".join(model.predict(path).tolist()).encode()).hexdigest()
    assert labels == "1a2e59bb40cfecbfe7d4be8af997afcbee83f7f85a013cca64a37755044c0312"
    actual = np.array(pyarrow.parquet.read_table(path, columns=["class"])["class"].to_pylist())
    rates = [np.mean(actual == name) for name in model.classes]
    np.testing.assert_allclose(model.predict_proba(path).mean(axis=0), rates, rtol=0.01)

"""A forest's ONNX and PMML, run by real programs, must predict as the forest does."""

import functools
import shutil

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest

import partree
from partree.export.settings import ExportSettings
from tests.export.cases import AWKWARD, as_numbers, mixed
from tests.export.test_consumers import MARKED, is_ordered

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

MIXED = {
    "classes": {},
    "class weights": {"class_weight": "balanced"},
    "regression": {"task": "regression"},
    "lone leaves": {"max_depth": 0},
    "lone means": {"task": "regression", "max_depth": 0},
    "one tree": {"trees": 1},
}
LABELS = {
    "ties": list("gfedcba"),
    "awkward labels": AWKWARD,
    "integers": [5, -1, 30],
    "floats": [0.5, 2.0, -1.25],
    "booleans": [True, False],
    "one class": ["a"],
}
CASES = [*MIXED, *LABELS, "rounded ties", "dates and marks", "some lone leaves", "taken names"]
QUICK_IN_PMML = ("class weights", "regression", "ties", "some lone leaves")


@functools.cache
def case(name):
    """A forest, and rows to predict."""
    rng = np.random.default_rng(0)
    if name in MIXED:
        table, options = mixed(0, AWKWARD)[:200], {"trees": 5} | MIXED[name]
        if "task" in options:
            table = table.drop_columns("class").append_column("class", [rng.normal(size=200)])
        new = mixed(1, [*AWKWARD, "new"])[:100].drop_columns("class")
        gaps = rng.random((new.num_columns, len(new))) < 0.1
        cells = [pa.compute.if_else(gap, None, c) for gap, c in zip(gaps, new.columns, strict=True)]
        return partree.train(table, "class", **options), pa.table(cells, new.column_names)
    options = {"trees": 4}
    if name in LABELS:
        columns = {"x": rng.random(60), "z": rng.random(60), "y": (LABELS[name] * 60)[:60]}
    elif name == "rounded ties":
        columns = {each: rng.integers(4, size=300).astype(float) for each in "vwxz"}
        columns["y"], options["seed"] = rng.choice(list("abc"), 300), 2
    elif name == "dates and marks":
        columns = {
            each: np.array(cells)[rng.integers(4, size=60)] for each, cells in MARKED.items()
        }
        columns["y"] = rng.choice(list("abc"), 60)
        options["na"] = ["-999", "gone", "9999-12-31"]
    elif name == "some lone leaves":
        columns, options = {"same": [0.0] * 3, "x": [1.0, 2.0, 3.0], "y": list("aab")}, {"trees": 9}
    else:
        names = ["prediction", "probability", "probability_a", "predicted_y", "/trees/total"]
        columns = {each: rng.random(40) for each in names} | {"y": list("ab") * 20}
    table = pa.table(columns)
    forest = partree.train(table, "y", **options)
    if name == "rounded ties":
        return forest, pa.table(
            dict(zip("vwxz", np.indices([4] * 4, float).reshape(4, -1), strict=True))
        )
    return forest, table.drop_columns("y")


def run_onnx(forest, rows):
    content = forest.export("onnx")
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    feeds = {}
    for each in session.get_inputs():
        cells = rows[each.name]
        cells = as_numbers(cells) if is_ordered(cells) else cells.cast("string").fill_null("")
        feeds[each.name] = cells.to_numpy()
    names = [each.name.lstrip("_") for each in session.get_outputs()]
    assert names == ["prediction", "probabilities"][: 2 if len(forest.classes) else 1]
    return session.run(None, feeds)


@pytest.mark.parametrize("name", CASES)
def test_onnxruntime(name):
    forest, rows = case(name)
    predictions, *shares = run_onnx(forest, rows)
    np.testing.assert_array_equal(predictions, forest.predict(rows), strict=True)
    for each in shares:
        np.testing.assert_array_equal(each, forest.predict_proba(rows))


@pytest.mark.parametrize("name", ["classes", "regression"])
@pytest.mark.parametrize("count", [0, 1])
def test_onnx_takes_the_smallest_batches(name, count):
    forest, rows = case(name)
    assert run_onnx(forest, rows[:count])[0].tolist() == forest.predict(rows)[:count].tolist()


@pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")
@pytest.mark.parametrize(
    "name",
    [pytest.param(c, marks=[] if c in QUICK_IN_PMML else pytest.mark.thorough) for c in CASES],
)
def test_pypmml(name):
    import pypmml

    forest, rows = case(name)
    scorer = pypmml.Model.fromString(forest.export("pmml"))
    columns = [
        (
            as_numbers(rows[each]) if is_ordered(rows[each]) else rows[each].cast("string")
        ).to_pylist()
        for each in scorer.inputNames
    ]
    found = [list(scorer.predict(list(row))) for row in zip(*columns, strict=True)]
    names = [each.lstrip("_") for each in scorer.outputNames]

    def outputs(prefix):
        places = [place for place, each in enumerate(names) if each.startswith(prefix)]
        return [[row[place] for place in places] for row in found]

    assert outputs("predicted_") == forest.predict(rows)[:, np.newaxis].tolist()
    if len(forest.classes):
        np.testing.assert_allclose(outputs("probability_"), forest.predict_proba(rows), rtol=1e-14)


def test_the_cases_are_as_hard_as_their_names_say():
    forest, rows = case("ties")
    shares = np.sort(forest.predict_proba(rows))
    assert (shares[:, -1] == shares[:, -2]).any()
    forest, rows = case("rounded ties")
    assert (forest.classes[forest.predict_proba(rows).argmax(1)] != forest.predict(rows)).any()
    forest, _ = case("some lone leaves")
    assert {forest.tree(number).nodes for number in range(forest.trees)} == {1, 3}


def operators(graph):
    inner = (each.g for node in graph.node for each in node.attribute)
    return len(graph.node) + sum(map(operators, inner))


def test_more_trees_add_no_operators():
    table = {"x": np.arange(20.0), "y": list("ab") * 10}
    exports = (partree.train(table, "y", trees=trees).export("onnx") for trees in (2, 9))
    assert len({operators(onnx.load_from_string(each).graph) for each in exports}) == 1


@pytest.mark.parametrize("name", ["classes", "regression", "one tree"])
def test_onnx_past_the_size_limit_is_refused(name, monkeypatch):
    forest, _ = case(name)
    size = len(forest.export("onnx"))
    monkeypatch.setattr("partree.export.onnx._MOST_BYTES", size + 2000)
    forest.export("onnx")
    for limit in (size - 5000, 100):
        monkeypatch.setattr("partree.export.onnx._MOST_BYTES", limit)
        with pytest.raises(partree.InputError, match="at most 2 GB"):
            forest.export("onnx")


def test_an_onnx_test_takes_room_only_for_its_own_categories():
    rng = np.random.default_rng(0)
    words = [f"w{code}" for code in rng.integers(1000, size=3000)]
    table = pa.table({"word": words, "x": rng.random(3000), "y": rng.choice(list("abc"), 3000)})
    forest = partree.train(table, "y", trees=2, categorical=["word"])
    assert len(forest.export("onnx")) < 200 * forest.nodes  # a dense test would take 4,000 bytes
    rows = pa.table({"word": [*words[:300], "new", None], "x": rng.random(302)})
    np.testing.assert_array_equal(run_onnx(forest, rows)[1], forest.predict_proba(rows))


def test_pmml_comes_a_tree_at_a_time():
    pieces = case("ties")[0]._exported("pmml", ExportSettings())
    assert [piece.count(b"<TreeModel") for piece in pieces] == [0, 1, 1, 1, 1, 0]


def test_pmml_refuses_a_category_before_it_writes_anything():
    table = {"x": ["\x01", "p", "p", "q"] * 9, "y": list("abbc") * 9}
    pieces = partree.train(table, "y", trees=3)._exported("pmml", ExportSettings())
    with pytest.raises(partree.InputError, match="PMML cannot hold"):
        next(iter(pieces))


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ("sql", "rules", "segments", "dot", "svg", "html")]
    + [("pmml", {"leaf": True}), ("onnx", {"leaf": True}), ("text", {"depth": 1})],
)
def test_what_needs_one_tree_is_refused(name, options):
    with pytest.raises(partree.InputError, match=r"is a forest\. Pick one with --tree K"):
        case("ties")[0].export(name, **options)


def test_other_mistakes_are_named():
    forest, _ = case("ties")
    with pytest.raises(partree.InputError, match="there is no format 'onx'"):
        forest.export("onx")
    with pytest.raises(partree.InputError, match="`depth` is for text"):
        forest.export("onnx", depth=2)

import csv
import itertools
from collections import Counter

import numpy as np
import pytest

import partree
from tests.sites import textbook
from tests.tables import NAN, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
CRITERIA = ("entropy", "gain-ratio")


def id3(table, target="class", **options):
    return partree.train(table, target, algorithm="id3", **options)


def outline(node):
    counts, column, branches = node
    if column is None:
        return max(counts, key=counts.get)
    return {column: {value: outline(child) for value, child in branches.items()}}


def from_counts(**columns):
    """Each column is its branches' class counts. All must have the same totals."""
    table = {}
    for name, branches in columns.items():
        rows = [
            (f"c{label}", f"v{value}")
            for value, counts in enumerate(branches)
            for label, count in enumerate(counts)
            for _ in range(count)
        ]
        table["class"], table[name] = map(list, zip(*sorted(rows), strict=True))
    return table


@pytest.mark.parametrize("criterion", CRITERIA)
def test_random_tables_give_the_textbooks_tree(criterion):
    for seed in range(200):
        table, options = random_case(seed)
        options |= {"criterion": criterion, "bins": [2, 3, 10, 40][seed % 4]}
        assert textbook.as_nodes(id3(table, **options)) == textbook.grow(table, **options), seed


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("name", ["mushroom", "car", "nursery"])
def test_public_sets_give_the_textbooks_tree(public_data, name, criterion):
    path = public_data / "uci" / f"{name}.csv"
    with path.open(newline="") as file:
        columns = zip(*csv.reader(file), strict=True)
        table = {c[0]: [None if cell in ("", "?") else cell for cell in c[1:]] for c in columns}
    model = id3(path, criterion=criterion)
    assert textbook.as_nodes(model) == textbook.grow(table, criterion)
    assert model.evaluate(path)["errors"] == 0


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("scale", [1, 7, 1001])
def test_the_earlier_column_wins_when_nothing_gains(criterion, scale):
    shares = {"a": (1, 11), "b": (5, 7), "c": (3, 4, 5), "d": (6, 6)}
    table = from_counts(
        **{name: [(n * scale, 2 * n * scale) for n in sizes] for name, sizes in shares.items()}
    )
    for first in shares:
        model = id3({first: table[first]} | table, criterion=criterion, max_depth=1)
        assert textbook.as_nodes(model)[1] == first


@pytest.mark.parametrize("scale", [1, 3, 5, 11, 1001])
def test_the_earlier_column_wins_when_unequal_gains_have_equal_ratios(scale):
    """A column that follows from the class has a ratio of 1, whatever its gain."""
    labels = np.repeat(np.arange(6), np.array([1, 2, 3, 5, 7, 11]) * scale)
    table = {f"x{n}": (labels % n).astype(str) for n in (2, 3, 4, 5)}
    for pair in itertools.permutations(table, 2):
        columns = {name: table[name] for name in pair} | {"class": labels}
        assert textbook.as_nodes(id3(columns, criterion="gain-ratio", max_depth=1))[1] == pair[0]


def test_a_table_of_over_65536_values():
    rows = np.arange(70_000)
    table = {"id": rows.astype(str), "x": (rows % 3).astype(str), "y": (rows % 2).astype(str)}
    table = {name: values.tolist() for name, values in table.items()}
    table["class"] = np.where(rows % 6 == 1, "a", "b").tolist()
    options = {"min_samples_leaf": 2}
    assert textbook.as_nodes(id3(table, **options)) == textbook.grow(table, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64])
def test_integer_codes_with_gaps_give_the_tree_of_their_text(dtype):
    codes = np.random.default_rng(0).choice([1, 2, 5, 200], (2, 3000)).astype(dtype)
    numbers = id3({"x": codes[0], "class": codes[1]}, categorical="x")
    assert numbers.hash == id3({"x": codes[0].astype(str), "class": codes[1].astype(str)}).hash
    assert numbers.evaluate({"x": codes[0], "class": codes[1]})["classes"] == [1, 2, 5, 200]


def root_gain(path, target, others):
    """From the counts of a stump that has one column to choose from."""
    _, _, branches = textbook.as_nodes(id3(path, target, ignore=others, max_depth=1))
    return float(textbook.gain([Counter(counts) for counts, _, _ in branches.values()]))


def test_play_tennis(public_data):
    path = public_data / "textbook" / "play-tennis.csv"
    gains = {"Outlook": 0.247, "Humidity": 0.152, "Wind": 0.048, "Temperature": 0.029}
    for name, expected in gains.items():
        assert round(root_gain(path, "Play", set(gains) - {name}), 3) == expected
    root = textbook.as_nodes(id3(path, "Play"))
    assert round(float(textbook.entropy(root[0].values())), 3) == 0.940
    assert outline(root) == {
        "Outlook": {
            "Overcast": "Yes",
            "Rain": {"Wind": {"Strong": "No", "Weak": "Yes"}},
            "Sunny": {"Humidity": {"High": "No", "Normal": "Yes"}},
        }
    }


def test_quinlans_people(public_data):
    root = textbook.as_nodes(id3(public_data / "textbook" / "people.csv", "类别"))
    assert round(float(textbook.entropy(root[0].values())), 3) == 0.954
    assert root[1] == "发色"
    assert {value: node[1] for value, node in root[2].items() if node[1]} == {"金色": "眼睛"}


def test_missing_is_a_branch_and_a_value_with_no_branch_gets_the_nodes_majority(tmp_path):
    """The largest branch says b, and the node says a."""
    table = {"x": ["p"] * 3 + ["q", "q", "r", "r", None], "class": list("bbbaaaac")}
    id3(table).save(tmp_path / "model.json")
    model = partree.load(tmp_path / "model.json")
    assert model.predict({"x": ["p", None, "new"]}).tolist() == list("bca")
    assert model.predict_proba({"x": ["new"]}).tolist() == [[4 / 8, 3 / 8, 1 / 8]]


def test_numbers_are_predicted_by_their_bins(tmp_path):
    table = {"x": [1.0, 1, 1, 2, 2, 3, 3], "class": list("bbbaaaa")}
    id3(table, bins=3).save(tmp_path / "model.json")
    model = partree.load(tmp_path / "model.json")
    assert model.predict({"x": [-9, 1, 1.01, 99, NAN]}).tolist() == list("bbaaa")
    assert str(model) == "x <= 1: b (3 rows)\n1 < x <= 2: a (2 rows)\nx > 2: a (2 rows)"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"criterion": "gini"}, "gini"), ({"prune": "mdl"}, "mdl"), ({"bins": 1}, "bins")],
)
def test_what_id3_cannot_do_is_refused(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        id3({"x": [1, 2], "class": [0, 1]}, **options)

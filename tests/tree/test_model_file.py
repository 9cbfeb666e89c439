import json
import random
import re

import numpy as np
import pytest

import partree
from tests import oracle
from tests.tables import large_mixed

TABLE = large_mixed(400)


@pytest.fixture(scope="module")
def model():
    return partree.train(TABLE, "class", prune="mdl-partial")


def test_a_saved_model_is_the_same_model(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = partree.load(tmp_path / "model.json")
    assert (loaded.hash, loaded.options, str(loaded)) == (model.hash, model.options, str(model))
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))


def test_the_hash_follows_the_tree_and_not_unused_columns():
    table = {"x": [1.0, 2.0, 3.0], "class": list("abb")}
    changes = [{}, {"x": [1.0, 2.5, 3.0]}, {"class": list("acc")}, {"class": list("aab")}]
    hashes = [partree.train(table | change, "class", prune="none").hash for change in changes]
    assert len(set(hashes)) == len(changes)
    assert partree.train({"same": [0, 0, 0]} | table, "class", prune="none").hash == hashes[0]
    assert partree.train({"X": table.pop("x")} | table, "class", prune="none").hash == hashes[0]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "not a partree model"),
        (lambda text: "[1, 2]", "not a partree model"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "Upgrade"),
    ],
)
def test_what_is_no_model_is_refused(model, tmp_path, edit, cause):
    (tmp_path / "model.json").write_text(edit(json.dumps(oracle.stored(model))))
    with pytest.raises(partree.InputError, match=cause):
        partree.load(tmp_path / "model.json")


@pytest.mark.parametrize("seed", range(4))
def test_any_change_to_the_tree_is_refused_in_one_line(model, tmp_path, seed):
    rng, original = random.Random(seed), json.dumps(oracle.stored(model))
    for _ in range(100):
        document = json.loads(original)
        array = rng.choice(
            [array for array in document["tree"].values() if array and array != "largest"]
        )
        place = rng.randrange(len(array))
        others = [-2, -1, 0, 1, 2, 7, 2**31, 0.5, "x", None, [], [1]]
        array[place : place + 1] = rng.choice([[], *([v] for v in others if v != array[place])])
        (tmp_path / "model.json").write_text(json.dumps(document))
        with pytest.raises(partree.InputError, match=r"\A[^\n]*damaged[^\n]*\Z"):
            partree.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "c45"}, {"algorithm": "cart", "rules": True}]
)
@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_fuzzed_files_with_a_forged_hash_are_refused_or_safe(tmp_path, monkeypatch, options):
    """What loads must keep every row inside the arrays, since the kernels would not notice."""
    table, rng, refused = large_mixed(400), random.Random(0), 0
    original = oracle.stored(partree.train(table, "class", **options))
    del original["checksum"]
    monkeypatch.setattr("partree.tree.model_file.tree_hash", lambda *_: original["hash"])
    text = json.dumps(original)
    numbers = list(re.finditer(r"-?\d[\d.e-]*|null", text))
    for _ in range(300):
        place = rng.choice(numbers)
        number = rng.choice(["-1", "0", "1", "2", "3", "40", "2147483647", "1e999", "null", "0,0"])
        damaged = text[: place.start()] + number + text[place.end() :]
        (tmp_path / "m").write_text(damaged if rng.random() < 0.9 else text[: place.start()])
        try:
            model = partree.load(tmp_path / "m")
        except partree.InputError as error:
            refused += 1
            assert "\n" not in str(error)  # noqa: PT017
            continue
        assert 0 <= model.apply(table).min() <= model.apply(table).max() < len(model._tree)
        assert str(model)
    assert 100 < refused < 300


@pytest.mark.parametrize("n_branches", [[0, 2, 0], [2, 2, 0], [1, 0, 1], [3, 0, 0]])
def test_cycles_and_children_outside_the_arrays(tmp_path, n_branches):
    document = oracle.stored(partree.train({"x": [1, 2], "y": ["a", "b"]}, "y", prune="none"))
    document["tree"] |= {
        "n_branches": n_branches,
        "column": [0 if count else -1 for count in n_branches],
        "cut": [1.5 if count else None for count in n_branches],
    }
    (tmp_path / "m").write_text(json.dumps(document))
    with pytest.raises(partree.InputError, match=r"do not form a tree|branch that does not exist"):
        partree.load(tmp_path / "m")

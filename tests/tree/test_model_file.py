import json
import random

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

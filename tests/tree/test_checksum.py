import json
from pathlib import Path

import msgspec
import pytest

import partree
from partree.options import Options
from tests import oracle

TABLE = {"x": [1, 2, 3, 4], "X": [4, 1, 3, 2], "word": list("ppqp"), "y": list("aabb")}
WITH_A_CHECKSUM = Path(__file__).with_name("with-a-checksum.json")  # never to be rewritten


@pytest.fixture(scope="module")
def model():
    return partree.train(TABLE, "y", na="-9", prune="none", class_weight={"a": 2})


def reloaded(document, folder, **style):
    (folder / "model.json").write_text(json.dumps(document, **style))
    return partree.load(folder / "model.json")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("schema", "header"), ["X", "x", "word", "y"]),
        (("options", "na"), ["2"]),
        (("options", "no_header"), True),
        (("schema", "decimal_comma"), True),
        (("schema", "columns", 0, "kind"), "datetime"),
        (("schema", "columns", 2, "categories"), ["q", "p"]),
        (("schema", "target", "name"), "z"),
        (("schema", "grains", "x"), 0),
        (("tree", "column", 0), 1),  # whose name differs only in case
        (("tree", "n_values"), [4, 0, 0]),
    ],
)
def test_an_edit_that_leaves_the_hash_is_refused(model, path, value, tmp_path):
    parent = document = oracle.stored(model)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    with pytest.raises(partree.InputError, match="do not match its checksum"):
        reloaded(document, tmp_path)
    del document["checksum"]
    assert reloaded(document, tmp_path).hash == model.hash


def test_the_layout_of_the_text_has_no_part(model, tmp_path):
    document = oracle.stored(model)
    document["options"]["class_weight"] = [["a", 2]]  # and not 2.0
    del document["options"]["sheet"]
    assert reloaded(document, tmp_path, indent=4, sort_keys=True).options == model.options


def test_a_new_option_with_a_default_leaves_checksums_valid(model, tmp_path, monkeypatch):
    document = oracle.stored(model)
    later = msgspec.defstruct("Later", [("trees", int, 1)], bases=(Options,), kw_only=True)
    monkeypatch.setattr("partree.tree.digest.Options", later)
    assert reloaded(document, tmp_path).hash == model.hash


def test_a_stored_checksum_still_holds():
    assert json.loads(WITH_A_CHECKSUM.read_text())["checksum"]
    assert partree.load(WITH_A_CHECKSUM).predict(TABLE).tolist() == TABLE["y"]


def test_an_unchecked_file_may_name_its_algorithm_as_the_flag_does(model, tmp_path):
    document = oracle.stored(model)
    del document["checksum"]
    document["options"]["algorithm"] = "sliq"
    assert reloaded(document, tmp_path).prune("mdl").options["algorithm"] == "sliq-r"

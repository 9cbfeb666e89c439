"""A saved tree with a sound hash may still not be a tree of the rows."""

import json
from dataclasses import replace

import msgspec
import pytest

import partree
from partree.tree.model_file import decode_model, encode_model
from tests.budgets import every_checkpoint
from tests.tables import large_mixed

TABLE = large_mixed(300)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return every_checkpoint(TABLE, tmp_path_factory.mktemp("saved"), algorithm="sprint")[1][3]


def assert_refused(folder, content, cause, **options):
    (folder / "checkpoint.json").write_bytes(content)
    with pytest.raises(partree.InputError, match=cause):
        partree.train(TABLE, "class", checkpoint=folder, **options)
    assert (folder / "checkpoint.json").read_bytes() == content


def more_rows(tree):
    return replace(tree, counts=tree.counts * 1000)


def leaves_swapped(tree):
    """Every node is still the sum of its children."""
    return replace(tree, counts=tree.counts[[*range(len(tree) - 2), -1, -2]])


def another_cut(tree):
    return replace(tree, splits=replace(tree.splits, cut=tree.splits.cut + 1))


def a_side_removed(tree):
    return replace(tree, removed=tree.is_leaf)


def fractions_of_rows(tree):
    return replace(tree, counts=tree.counts.astype(float), unseen="spread")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (more_rows, "not those of the rows"),
        (leaves_swapped, "not those of the rows|do not add up"),
        (another_cut, "not those of the rows"),
        (a_side_removed, "not one that these options grow"),
        (fractions_of_rows, "not one that these options grow"),
    ],
)
def test_a_tree_that_these_rows_do_not_give(tmp_path, sound, edit, cause):
    document = json.loads(sound)
    tree, schema, options = decode_model(json.dumps(document["model"]).encode(), tmp_path)
    document |= {"model": msgspec.Raw(encode_model(edit(tree), schema, options)), "checksum": None}
    assert_refused(tmp_path, msgspec.json.encode(document), cause)


def test_an_edit_that_the_trees_hash_does_not_cover(tmp_path, sound):
    assert_refused(tmp_path, sound.replace(b'"sprint"', b'"auto"'), "checksum")


@pytest.mark.parametrize("algorithm", ["auto", "sprint", "sliq-d", "rainforest"])
def test_public_needs_the_number_of_values_at_each_split(tmp_path, algorithm):
    options = {"algorithm": algorithm, "prune": "public"}
    model, saved = every_checkpoint(TABLE, tmp_path, **options)
    (tmp_path / "checkpoint.json").write_bytes(saved[-1])
    assert partree.train(TABLE, "class", checkpoint=tmp_path, **options).hash == model.hash
    document = json.loads(saved[-1])
    del document["checksum"], document["model"]["checksum"], document["model"]["tree"]["n_values"]
    assert_refused(tmp_path, json.dumps(document).encode(), "these options grow", **options)


@pytest.mark.parametrize("key", ["model", "unknown"])
def test_deep_nesting(tmp_path, key):
    nested = "[" * 100_000 + "]" * 100_000
    content = f'{{"format_version":1,"fingerprint":"0","{key}":{nested}}}'
    assert_refused(tmp_path, content.encode(), "damaged")
